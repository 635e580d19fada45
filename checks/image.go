package checks

import (
	"bytes"
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// envelopeOf reads the manifest and the config of an image. It takes only bytes from img, so each is verified against
// its digest, as those of an archive or a registry are.
func envelopeOf(ctx context.Context, img v1.Image) (*oci.Image, error) {
	mediaType, err := img.MediaType()
	if err != nil {
		return nil, err
	}
	manifest, err := img.RawManifest()
	if err != nil {
		return nil, err
	}
	config, err := img.RawConfigFile()
	if err != nil {
		return nil, err
	}

	documents := map[digest.Digest][]byte{
		digest.FromBytes(manifest): manifest,
		digest.FromBytes(config):   config,
	}
	blobs := func(_ context.Context, blob ocispec.Descriptor) (io.ReadCloser, error) {
		if document, ok := documents[blob.Digest]; ok {
			return io.NopCloser(bytes.NewReader(document)), nil
		}
		return openLayer(img, blob.Digest)
	}
	return oci.Load(ctx, blobs, oci.Describe(string(mediaType), manifest))
}

func openLayer(img v1.Image, blob digest.Digest) (io.ReadCloser, error) {
	hash, err := v1.NewHash(blob.String())
	if err != nil {
		return nil, err
	}
	layer, err := img.LayerByDigest(hash)
	if err != nil {
		return nil, err
	}
	return layer.Compressed()
}
