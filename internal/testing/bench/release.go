package main

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
)

// release is an image's archive. Its figures are in megabytes, unless they say otherwise.
type release struct {
	archive string
	layers  []ocispec.Descriptor
	image   func() *image.Image
}

// scanned has the index of each layer that was read, since most are the same in the next release.
var scanned = map[string][]index.Entry{}

func openEnvelope(archive string) *oci.Image {
	return must(oci.OpenLocal(context.Background(), archive, "")).Images[0]
}

func openRelease(archive string) *release {
	envelope := openEnvelope(archive)
	return &release{archive: archive, layers: envelope.Manifest.Layers, image: sync.OnceValue(func() *image.Image { return scan(envelope) })}
}

func scan(envelope *oci.Image) *image.Image {
	var layers [][]index.Entry
	for i, l := range envelope.Manifest.Layers {
		if scanned[l.Digest.String()] == nil {
			check(envelope.ReadLayer(context.Background(), i, func(tar io.Reader) (err error) {
				scanned[l.Digest.String()], err = index.Scan(tar, index.Options{Sums: true})
				return err
			}))
		}
		layers = append(layers, scanned[l.Digest.String()])
	}
	return must(image.New("release", envelope, layers))
}

func sizeOfLayers(layers []ocispec.Descriptor) float64 {
	var sum int64
	for _, l := range layers {
		sum += l.Size
	}
	return float64(sum) / 1e6
}

func (r *release) has(layer ocispec.Descriptor) bool {
	return slices.ContainsFunc(r.layers, func(l ocispec.Descriptor) bool { return l.Digest == layer.Digest })
}

func (r *release) downloadAbove(inherited int) float64 { return sizeOfLayers(r.layers[inherited:]) }

func (r *release) updateFrom(old *release) float64 {
	return sizeOfLayers(slices.DeleteFunc(slices.Clone(r.layers), old.has))
}

func (r *release) chainFrom(old *release) float64 {
	same := 0
	for same < min(len(r.layers), len(old.layers)) && r.layers[same].Digest == old.layers[same].Digest {
		same++
	}
	return sizeOfLayers(r.layers[same:])
}

// needlessFrom gives the bytes of the new layers in which every file is one that the old release has.
func (r *release) needlessFrom(old *release) int64 {
	differs := func(e index.Entry) bool {
		had, err := old.image().Tree().Lstat(e.Path)
		return e.Type == index.Regular && (err != nil || had.More().Sum != e.More().Sum)
	}

	var sum int64
	for i, l := range r.layers {
		if !old.has(l) && !slices.ContainsFunc(r.image().Layers()[i], differs) {
			sum += l.Size
		}
	}
	return sum
}

// changedPackagesFrom compresses the files of the packages whose versions the old release lacks, with the standard
// library's gzip. It leaves their headers out, which can only make the limit tighter.
func (r *release) changedPackagesFrom(old *release) float64 {
	ctx := context.Background()
	identity := func(p image.Package) string { return fmt.Sprint(p.Ecosystem, " ", p.Name, " ", p.Version) }

	had := map[string]bool{}
	for _, p := range must(old.image().Packages(ctx)) {
		had[identity(p)] = true
	}

	// A changed package is in a new layer, and so is its list of files.
	first := slices.IndexFunc(r.layers, func(l ocispec.Descriptor) bool { return !old.has(l) })
	if first < 0 {
		return 0
	}
	owners := must(r.image().OwnersAbove(ctx, first))

	byLayer := map[int32][]index.Pos{}
	for f := range r.image().Tree().Root().Files() {
		if p := owners.Of(f.Node); p != nil && f.Type == index.Regular && !had[identity(*p)] {
			byLayer[f.Content.Layer] = append(byLayer[f.Content.Layer], f.Content)
		}
	}

	var compressed byteCounter
	for _, files := range byLayer {
		zw := gzip.NewWriter(&compressed)
		check(r.image().Read(ctx, files, func(_ index.Pos, content io.Reader) error {
			_, err := io.Copy(zw, content)
			return err
		}))
		check(zw.Close())
	}
	return float64(compressed) / 1e6
}

type byteCounter int64

func (c *byteCounter) Write(data []byte) (int, error) {
	*c += byteCounter(len(data))
	return len(data), nil
}
