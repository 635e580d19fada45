package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Local is an OCI folder, an OCI archive or a `docker save` archive. Its images can be read until it is closed.
type Local struct {
	files  files
	Images []*Image
	absent []string // platforms that an index lists without their blobs
}

// OpenLocal opens the images at a path, or on standard input for "-". A tag, if given, picks among them.
func OpenLocal(ctx context.Context, name, tag string) (*Local, error) {
	files, err := openFiles(ctx, name)
	if err != nil {
		return nil, err
	}
	return readLocal(ctx, files, tag)
}

// ReadArchive opens the images of an archive that comes as a stream. It reads all of r before it returns.
func ReadArchive(ctx context.Context, r io.Reader) (*Local, error) {
	files, err := spool(ctx, r)
	if err != nil {
		return nil, err
	}
	return readLocal(ctx, files, "")
}

// readLocal takes over the files.
func readLocal(ctx context.Context, files files, tag string) (*Local, error) {
	l := &Local{files: files}
	if err := l.readImages(ctx, tag); err != nil {
		files.Close()
		return nil, err
	}
	return l, nil
}

// Close releases the folder or archive.
func (l *Local) Close() error { return l.files.Close() }

// readImages prefers index.json, since newer versions of `docker save` write both that and manifest.json.
func (l *Local) readImages(ctx context.Context, tag string) error {
	var index ocispec.Index
	_, err := l.readJSON(ocispec.ImageIndexFile, &index)

	switch {
	case err == nil:
		err = l.readLayout(ctx, index, tag)
	case errors.Is(err, fs.ErrNotExist):
		err = l.readDockerSave(tag)
	}

	switch {
	case err != nil:
		return err
	case len(l.Images) > 0:
		return nil
	case tag != "":
		return fmt.Errorf("it holds no image tagged %q", tag)
	default:
		return errors.New("it holds no image")
	}
}

func (l *Local) readLayout(ctx context.Context, index ocispec.Index, tag string) error {
	tagged := slices.DeleteFunc(index.Manifests, func(d ocispec.Descriptor) bool { return !hasTag(namesOf(d), tag) })

	var missing error
	err := eachManifest(ctx, l.blob, tagged, func(desc ocispec.Descriptor) error {
		if IsAttestation(desc) {
			return nil
		}

		img, err := Load(ctx, l.blob, desc)
		if errors.Is(err, fs.ErrNotExist) && desc.Platform != nil {
			// Docker's containerd store saves the whole index, with the blobs of the pulled platforms only.
			l.absent = append(l.absent, FormatPlatform(*desc.Platform))
			missing = err
			return nil
		}
		if err != nil {
			return err
		}

		l.Images = append(l.Images, img)
		return nil
	})
	if err != nil {
		return err
	}

	if len(l.Images) == 0 {
		return missing
	}
	return nil
}

func (l *Local) readJSON(name string, v any) ([]byte, error) {
	r, err := l.files.open(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer r.Close()

	data, err := decodeJSON(r, v)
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

// Select picks the image for a platform. Without one, it picks the only image, or else that of this machine.
func (l *Local) Select(want *ocispec.Platform) (*Image, error) {
	if want == nil && len(l.Images) == 1 {
		return l.Images[0], nil
	}

	platform := HostPlatform()
	if want != nil {
		platform = *want
	}
	name := FormatPlatform(l.bestFor(platform))

	var matches []*Image
	var held []string
	for _, img := range l.Images {
		offer := FormatPlatform(img.Platform())
		held = append(held, offer)
		if offer == name {
			matches = append(matches, img)
		}
	}

	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return nil, fmt.Errorf("it holds %d images for %s; pick one as PATH:TAG", len(matches), name)
	case slices.Contains(l.absent, name):
		return nil, fmt.Errorf("it lists %s, but was saved without that platform's blobs; it holds %s", name, strings.Join(held, ", "))
	default:
		return nil, fmt.Errorf("it has no image for %s, only for %s; choose with --platform, or use an image of the right architecture",
			name, strings.Join(held, ", "))
	}
}

// bestFor gives the platform of the image that suits a machine best, or the machine's own if none does.
func (l *Local) bestFor(machine ocispec.Platform) ocispec.Platform {
	// A platform that is listed without its blobs is an error, and no reason to take a lesser one.
	if slices.Contains(l.absent, FormatPlatform(machine)) {
		return machine
	}

	offers := make([]ocispec.Platform, len(l.Images))
	for i, img := range l.Images {
		offers[i] = img.Platform()
	}
	if best := BestPlatform(offers, machine); best >= 0 {
		return offers[best]
	}
	return machine
}
