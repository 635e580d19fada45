package docker

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/containerd/platforms"
	"github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

// shipment is what is sent to Docker for one image.
type shipment struct {
	images []*oci.Image
	// id is the one that Docker will give it.
	id digest.Digest
	// held are the blobs that Docker does not need.
	held []digest.Digest
}

// LoadImage implements workspace.Docker.
func (c *Client) LoadImage(ctx context.Context, cache *blobcache.Store, images []*oci.Image, tags []string) (report.Loaded, error) {
	info, err := c.Info(ctx)
	if err != nil {
		return report.Loaded{}, err
	}
	api, err := c.api()
	if err != nil {
		return report.Loaded{}, err
	}

	var s shipment
	if info.ContainerdStore {
		s, err = forContainerdStore(ctx, api, cache, images)
	} else {
		s, err = forClassicStore(ctx, api, cache, closestTo(info.Architecture, images))
	}
	if err != nil {
		return report.Loaded{}, err
	}

	if err := s.send(ctx, api, tags); err != nil {
		return report.Loaded{}, err
	}
	if err := c.checkTags(ctx, tags, s.id); err != nil {
		return report.Loaded{}, err
	}
	return s.describe(tags), cache.Save(loadedKey(s.id), blobsOf(s.layers()))
}

// loadedKey names the record of the blobs that an image was loaded with.
func loadedKey(id digest.Digest) string { return "loaded into Docker " + id.String() }

// forContainerdStore leaves out the blobs of the images that we loaded and Docker still has. That store cannot be asked
// for its blobs. Equal files are not enough either: without the very blob, an image runs, but cannot be pushed or saved.
func forContainerdStore(ctx context.Context, api client.APIClient, cache *blobcache.Store, images []*oci.Image) (shipment, error) {
	s := shipment{images: images, id: images[0].Descriptor.Digest}
	if len(images) > 1 {
		s.id = digest.FromBytes(oci.Index(images))
	}

	present, err := api.ImageList(ctx, client.ImageListOptions{})
	if err != nil {
		return s, err
	}
	for _, other := range present.Items {
		var blobs []digest.Digest
		if cache.Load(loadedKey(digest.Digest(other.ID)), &blobs) {
			s.held = append(s.held, blobs...)
		}
	}
	return s, nil
}

// closestTo picks the one platform that the classic store can hold: that of Docker's machine, or else the first.
func closestTo(architecture string, images []*oci.Image) *oci.Image {
	var offers []ocispec.Platform
	for _, img := range images {
		offers = append(offers, img.Platform())
	}

	machine := platforms.Normalize(ocispec.Platform{OS: "linux", Architecture: architecture})
	return images[max(0, oci.BestPlatform(offers, machine))]
}

// forClassicStore leaves out the first layers, as far as some image in Docker starts with the same. That store opens a
// layer's file only if it lacks the layer on top of those before it.
func forClassicStore(ctx context.Context, api client.APIClient, cache *blobcache.Store, img *oci.Image) (shipment, error) {
	shared, err := countSharedLayers(ctx, api, img)
	if err != nil {
		return shipment{}, err
	}
	img, err = withoutZstd(ctx, cache, img, shared)
	if err != nil {
		return shipment{}, err
	}

	// A layer that comes again further up is needed there.
	blobs := blobsOf(img.Manifest.Layers)
	needed := blobs[shared:]
	held := slices.DeleteFunc(slices.Clone(blobs[:shared]), func(blob digest.Digest) bool { return slices.Contains(needed, blob) })

	return shipment{images: []*oci.Image{img}, id: img.Manifest.Config.Digest, held: held}, nil
}

func countSharedLayers(ctx context.Context, api client.APIClient, img *oci.Image) (int, error) {
	present, err := api.ImageList(ctx, client.ImageListOptions{})
	if err != nil {
		return 0, err
	}
	ours := img.Config.RootFS.DiffIDs

	most := 0
	for _, other := range present.Items {
		found, err := api.ImageInspect(ctx, other.ID)
		if errdefs.IsNotFound(err) {
			continue // it has just been removed
		}
		if err != nil {
			return 0, err
		}

		theirs := found.RootFS.Layers
		shared := 0
		for shared < min(len(ours), len(theirs)) && ours[shared].String() == theirs[shared] {
			shared++
		}
		most = max(most, shared)
	}
	return most, nil
}

// withoutZstd unpacks the zstd layers from some layer on, which Docker cannot read before version 23. The config stays as
// it is, and so does the image's ID.
func withoutZstd(ctx context.Context, cache *blobcache.Store, img *oci.Image, from int) (*oci.Image, error) {
	layers := slices.Clone(img.Manifest.Layers)
	for i := from; i < len(layers); i++ {
		if layers[i].MediaType != ocispec.MediaTypeImageLayerZstd {
			continue
		}

		plain, err := cache.Put(func(w io.Writer) error {
			return img.ReadLayer(ctx, i, func(tar io.Reader) error {
				_, err := io.Copy(w, tar)
				return err
			})
		})
		if err != nil {
			return nil, err
		}
		layers[i] = ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayer, Digest: plain.Digest, Size: plain.Size}
	}

	// Every layer of a built image is in the cache.
	return oci.New(img.RawConfig, layers, nil, cache.Blobs)
}

func (s shipment) send(ctx context.Context, api client.APIClient, tags []string) error {
	archive, sink := io.Pipe()
	defer archive.Close()
	go func() { sink.CloseWithError(oci.StreamArchive(ctx, sink, s.images, tags, s.held)) }()

	messages, err := api.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
	if err != nil {
		return err
	}
	defer messages.Close()

	return readMessages(messages)
}

// checkTags makes sure that each tag now means the image that was checked.
func (c *Client) checkTags(ctx context.Context, tags []string, id digest.Digest) error {
	for _, tag := range tags {
		found, err := c.FindImage(ctx, tag)
		if err != nil {
			return err
		}
		if found == nil || found.ID != id {
			return fmt.Errorf("%s is not the image %s afterwards; if something else has just tagged it, run again", tag, id)
		}
	}
	return nil
}

// layers lists each blob of the images once.
func (s shipment) layers() []ocispec.Descriptor {
	var layers []ocispec.Descriptor
	for _, img := range s.images {
		for _, layer := range img.Manifest.Layers {
			if !slices.Contains(blobsOf(layers), layer.Digest) {
				layers = append(layers, layer)
			}
		}
	}
	return layers
}

func blobsOf(layers []ocispec.Descriptor) []digest.Digest {
	blobs := make([]digest.Digest, len(layers))
	for i, layer := range layers {
		blobs[i] = layer.Digest
	}
	return blobs
}

func (s shipment) describe(tags []string) report.Loaded {
	loaded := report.Loaded{Tags: tags, ID: s.id.String()}
	for _, img := range s.images {
		loaded.Platforms = append(loaded.Platforms, oci.FormatPlatform(img.Platform()))
	}

	for _, layer := range s.layers() {
		if !slices.Contains(s.held, layer.Digest) {
			loaded.Sent += layer.Size
		}
	}
	return loaded
}
