package oci

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// dockerManifestFile lists the images of a classic `docker save` archive, which has no OCI index and no manifests.
const dockerManifestFile = "manifest.json"

// dockerImage is an element of manifest.json. Config and Layers are names of files in the archive.
type dockerImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func (l *Local) readDockerSave(tag string) error {
	var saved []dockerImage
	_, err := l.readJSON(dockerManifestFile, &saved)
	if errors.Is(err, fs.ErrNotExist) {
		return l.whyNoImage()
	}
	if err != nil {
		return err
	}

	for _, entry := range saved {
		if !hasTag(entry.RepoTags, tag) {
			continue
		}

		img, err := l.loadSaved(entry)
		if err != nil {
			return err
		}
		l.Images = append(l.Images, img)
	}
	return nil
}

// whyNoImage explains a folder or an archive in which neither kind of list was found.
func (l *Local) whyNoImage() error {
	if a, ok := l.files.(*archive); ok && a.damage != nil {
		return a.damage
	}
	return errors.New("not an image: it has neither index.json nor manifest.json; give an OCI folder or archive, or the output of `docker save`")
}

// loadSaved makes the OCI manifest that a saved image lacks.
func (l *Local) loadSaved(saved dockerImage) (*Image, error) {
	var config struct{ RootFS ocispec.RootFS }
	rawConfig, err := l.readJSON(saved.Config, &config)
	if err != nil {
		return nil, err
	}

	// The only record of the config's digest is its file name.
	if named, ok := digestInName(saved.Config, ".json"); ok && named != digest.FromBytes(rawConfig) {
		return nil, fmt.Errorf("the config %s is %w", named, ErrDamaged)
	}
	diffIDs := config.RootFS.DiffIDs
	if len(saved.Layers) != len(diffIDs) {
		return nil, fmt.Errorf("manifest.json lists %d layers, but %s lists %d", len(saved.Layers), saved.Config, len(diffIDs))
	}

	var layers []ocispec.Descriptor
	fileOf := map[digest.Digest]string{}
	for i, name := range saved.Layers {
		layer, err := l.describeLayer(name, diffIDs[i])
		if err != nil {
			return nil, fmt.Errorf("layer %d (%s) at %s: %w", i+1, diffIDs[i], name, err)
		}
		layers = append(layers, layer)
		fileOf[layer.Digest] = name
	}

	return New(rawConfig, layers, nil, func(_ context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
		return l.files.open(fileOf[desc.Digest])
	})
}

// describeLayer makes up for manifest.json, which gives neither digests nor sizes.
func (l *Local) describeLayer(name string, diffID digest.Digest) (ocispec.Descriptor, error) {
	r, err := l.files.open(name)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	defer r.Close()

	head := make([]byte, SniffLength)
	n, _ := io.ReadFull(r, head) // an empty layer has no head, and the copy below meets any other fault
	head = head[:n]
	mediaType := Sniff(head)

	// An uncompressed layer's digest is its diff ID, so it need not be read if its size is known.
	if size, ok := l.listedSize(name); ok && mediaType == ocispec.MediaTypeImageLayer {
		return ocispec.Descriptor{MediaType: mediaType, Digest: diffID, Size: size}, nil
	}

	digester := digest.SHA256.Digester()
	size, err := io.Copy(digester.Hash(), io.MultiReader(bytes.NewReader(head), r))
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	actual := digester.Digest()

	// As kaniko and crane write it, the only record of a compressed layer's digest is its file name.
	if named, ok := digestInName(name, ".tar.gz"); ok && named != actual && named != diffID {
		return ocispec.Descriptor{}, fmt.Errorf("%s is %w", named, ErrDamaged)
	}
	return ocispec.Descriptor{MediaType: mediaType, Digest: actual, Size: size}, nil
}

// listedSize gives the size of a file that an archive holds itself, and not as a link.
func (l *Local) listedSize(name string) (int64, bool) {
	a, ok := l.files.(*archive)
	if !ok {
		return 0, false
	}
	m := a.members[memberName(name)]
	return m.size, m.link == ""
}

// digestInName reads a file name such as HEX.json or sha256:HEX.
func digestInName(name, extension string) (digest.Digest, bool) {
	encoded := strings.TrimPrefix(strings.TrimSuffix(path.Base(name), extension), "sha256:")
	d := digest.NewDigestFromEncoded(digest.SHA256, encoded)
	return d, d.Validate() == nil
}
