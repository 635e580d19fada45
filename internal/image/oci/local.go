package oci

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/limits"
)

// Local is an OCI folder, an OCI archive or a `docker save` archive. Its images can be read until it is closed.
type Local struct {
	files  files
	Images []*Image
	absent []string // platforms that an index lists without their blobs
}

// SplitLocal reports whether ref names something on disk, and splits off the tag of "PATH:TAG".
func SplitLocal(ref string) (name, tag string, ok bool) {
	if _, err := os.Stat(ref); err == nil || ref == "-" {
		return ref, "", true
	}
	for i, c := range ref {
		if c != ':' {
			continue
		}
		// A folder that happens to be named like a repository must not capture "debian:trixie".
		if info, err := os.Stat(ref[:i]); err == nil && (info.IsDir() && IsLayout(ref[:i]) || !info.IsDir() && LooksLikePath(ref[:i])) {
			return ref[:i], ref[i+1:], true
		}
	}
	return ref, "", LooksLikePath(ref)
}

// LooksLikePath tells a mistyped path from a registry reference, so that the mistake is not sent to a registry.
func LooksLikePath(ref string) bool {
	return strings.HasPrefix(ref, "/") || strings.HasPrefix(ref, ".") ||
		slices.Contains([]string{".tar", ".tgz", ".gz", ".zst", ".oci"}, filepath.Ext(ref))
}

// IsLayout tells a folder that holds an image from any other.
func IsLayout(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ocispec.ImageLayoutFile))
	return err == nil
}

// OpenLocal opens the images at a path, or on standard input for "-". A tag, if given, picks among them.
func OpenLocal(ctx context.Context, name, tag string) (*Local, error) {
	files, err := openFiles(ctx, name)
	if err != nil {
		return nil, err
	}
	l := &Local{files: files}
	var index ocispec.Index
	if _, err = l.readJSON(ocispec.ImageIndexFile, &index); err == nil {
		err = l.readLayout(ctx, index, tag)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = l.readDockerSave(tag)
	}
	if err == nil && len(l.Images) == 0 {
		err = errors.New("it holds no image")
		if tag != "" {
			err = fmt.Errorf("it holds no image tagged %q", tag)
		}
	}
	if err != nil {
		files.Close()
		return nil, err
	}
	return l, nil
}

// Close releases the folder or archive.
func (l *Local) Close() error { return l.files.Close() }

func (l *Local) readJSON(name string, v any) ([]byte, error) {
	r, err := l.files.open(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer r.Close()
	data, err := limits.ReadAll(r, limits.Document)
	if err == nil {
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

func (l *Local) blob(_ context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
	return l.files.open(blobPath(desc.Digest))
}

func blobPath(d digest.Digest) string {
	return path.Join(ocispec.ImageBlobsDir, d.Algorithm().String(), d.Encoded())
}

func (l *Local) readLayout(ctx context.Context, index ocispec.Index, tag string) error {
	tagged := slices.DeleteFunc(index.Manifests, func(d ocispec.Descriptor) bool {
		return !hasTag([]string{d.Annotations[ocispec.AnnotationRefName], d.Annotations[containerdName]}, tag)
	})
	var missing error
	seen := map[digest.Digest]bool{}
	err := walkIndex(ctx, l.blob, tagged, seen, 0, func(desc ocispec.Descriptor) error {
		if IsAttestation(desc) {
			return nil
		}
		img, err := Load(ctx, l.blob, desc)
		switch {
		case errors.Is(err, fs.ErrNotExist) && desc.Platform != nil:
			// Docker's containerd store saves the whole index, with the blobs of the pulled platforms only.
			l.absent, missing = append(l.absent, FormatPlatform(*desc.Platform)), err
		case err != nil:
			return err
		default:
			l.Images = append(l.Images, img)
		}
		return nil
	})
	if err == nil && len(l.Images) == 0 {
		return missing
	}
	return err
}

func hasTag(names []string, tag string) bool {
	return tag == "" || slices.ContainsFunc(names, func(n string) bool {
		return n == tag || strings.HasSuffix(n, ":"+tag) || strings.HasSuffix(n, "/"+tag)
	})
}

// dockerImage is an element of manifest.json.
type dockerImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func (l *Local) readDockerSave(tag string) error {
	var saved []dockerImage
	if _, err := l.readJSON("manifest.json", &saved); errors.Is(err, fs.ErrNotExist) {
		if a, ok := l.files.(*archive); ok && a.cut != nil {
			return a.cut
		}
		return errors.New("not an image: it has neither index.json nor manifest.json; give an OCI folder or archive, or the output of `docker save`")
	} else if err != nil {
		return err
	}
	for _, s := range saved {
		if !hasTag(s.RepoTags, tag) {
			continue
		}
		var config struct{ RootFS ocispec.RootFS }
		raw, err := l.readJSON(s.Config, &config)
		if err != nil {
			return err
		}
		// The only record of the config's digest is its file name.
		if named, ok := digestInName(s.Config, ".json"); ok && named != digest.FromBytes(raw) {
			return fmt.Errorf("the config %s is %w", named, ErrDamaged)
		}
		if len(s.Layers) != len(config.RootFS.DiffIDs) {
			return fmt.Errorf("manifest.json lists %d layers, but %s lists %d", len(s.Layers), s.Config, len(config.RootFS.DiffIDs))
		}
		names := map[digest.Digest]string{}
		layers := make([]ocispec.Descriptor, len(s.Layers))
		for i, name := range s.Layers {
			if layers[i], err = l.describeLayer(name, config.RootFS.DiffIDs[i]); err != nil {
				return fmt.Errorf("layer %d (%s) at %s: %w", i+1, config.RootFS.DiffIDs[i], name, err)
			}
			names[layers[i].Digest] = name
		}
		img, err := New(raw, layers, nil, func(_ context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
			return l.files.open(names[desc.Digest])
		})
		if err != nil {
			return err
		}
		l.Images = append(l.Images, img)
	}
	return nil
}

// describeLayer makes up for manifest.json, which gives neither digests nor sizes.
func (l *Local) describeLayer(name string, diffID digest.Digest) (ocispec.Descriptor, error) {
	r, err := l.files.open(name)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	defer r.Close()
	head := make([]byte, 4)
	n, _ := io.ReadFull(r, head) // an empty layer has no head, and the copy below meets any other fault
	desc := ocispec.Descriptor{MediaType: Sniff(head[:n]), Digest: diffID}
	if a, ok := l.files.(*archive); ok && desc.MediaType == ocispec.MediaTypeImageLayer {
		if m := a.members[path.Clean("/"+name)]; m.link == "" {
			desc.Size = m.size
			return desc, nil
		}
	}
	hash := digest.SHA256.Digester()
	hash.Hash().Write(head[:n])
	rest, err := io.Copy(hash.Hash(), r)
	desc.Digest, desc.Size = hash.Digest(), int64(n)+rest
	// As kaniko and crane write it, the only record of a compressed layer's digest is its file name.
	if named, ok := digestInName(name, ".tar.gz"); err == nil && ok && named != desc.Digest && named != diffID {
		err = fmt.Errorf("%s is %w", named, ErrDamaged)
	}
	return desc, err
}

func digestInName(name, extension string) (digest.Digest, bool) {
	d := digest.NewDigestFromEncoded(digest.SHA256, strings.TrimPrefix(strings.TrimSuffix(path.Base(name), extension), "sha256:"))
	return d, d.Validate() == nil
}

// Select picks the image for a platform. Without one, it picks the only image, or else that of this machine.
func (l *Local) Select(want *ocispec.Platform) (*Image, error) {
	if want == nil && len(l.Images) == 1 {
		return l.Images[0], nil
	}
	platform := HostPlatform()
	if want != nil {
		platform = *want
	}

	// A platform that is listed without its blobs is an error, and no reason to take a lesser one.
	offers := make([]ocispec.Platform, len(l.Images))
	for i, img := range l.Images {
		offers[i] = img.Platform()
	}
	if best := BestPlatform(offers, platform); best >= 0 && !slices.Contains(l.absent, FormatPlatform(platform)) {
		platform = offers[best]
	}

	var matches []*Image
	var held []string
	for _, img := range l.Images {
		held = append(held, FormatPlatform(img.Platform()))
		if SamePlatform(img.Platform(), platform) {
			matches = append(matches, img)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return nil, fmt.Errorf("it holds %d images for %s; pick one as PATH:TAG", len(matches), FormatPlatform(platform))
	case slices.Contains(l.absent, FormatPlatform(platform)):
		return nil, fmt.Errorf("it lists %s, but was saved without that platform's blobs; it holds %s", FormatPlatform(platform), strings.Join(held, ", "))
	}
	return nil, fmt.Errorf("it has no image for %s, only for %s; choose with --platform, or use an image of the right architecture", FormatPlatform(platform), strings.Join(held, ", "))
}
