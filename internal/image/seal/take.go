package seal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
)

// Wants implements engine.Sink. It declines a layer that the base has, or that was sealed before.
func (s *Sealer) Wants(blob digest.Digest) bool {
	if s.baseLayer(blob) >= 0 || s.holds(blob) {
		return false
	}
	if s.opts.Private {
		return true
	}

	l, ok := loadLayer(s.cache, s.recordKey(blob))
	if !ok {
		return true
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.layers[blob] = l
	return false
}

func (s *Sealer) holds(blob digest.Digest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()

	_, ok := s.layers[blob]
	return ok
}

// baseLayer finds a blob among the base's, compressed or not, or gives -1.
func (s *Sealer) baseLayer(blob digest.Digest) int {
	if s.base == nil {
		return -1
	}
	for i, l := range s.base.OCI().Manifest.Layers {
		if l.Digest == blob || s.base.OCI().Config.RootFS.DiffIDs[i] == blob {
			return i
		}
	}
	return -1
}

// Take implements engine.Sink. It refuses content that does not have the blob's digest.
func (s *Sealer) Take(ctx context.Context, blob digest.Digest, content io.Reader) error {
	l, err := s.receive(blob, oci.Interruptible(ctx, content))
	if err != nil {
		return fmt.Errorf("take a layer from the engine: %w", err)
	}
	return s.keep(blob, l)
}

func (s *Sealer) receive(blob digest.Digest, content io.Reader) (*layer, error) {
	if err := blob.Validate(); err != nil {
		return nil, fmt.Errorf("%q is not a digest: %w", blob, err)
	}

	buffered := bufio.NewReader(content)
	head, err := buffered.Peek(oci.SniffLength)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}

	// Most blobs are sealed as they come. Their diff ID is then their digest, which spares a second hash.
	if oci.Sniff(head) == ocispec.MediaTypeImageLayer && s.plan.Epoch == nil && blob.Algorithm() == digest.SHA256 {
		return s.sealLayer(buffered, blob)
	}

	stream, _, err := oci.Decompress(oci.Verify(buffered, blob, -1))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return s.sealLayer(stream, "")
}

// sealLayer puts a tar stream into the store, and searches it on the way. The diff ID is checked if one is given.
func (s *Sealer) sealLayer(tar io.Reader, diffID digest.Digest) (*layer, error) {
	if s.plan.Epoch != nil {
		clamped := clamp(tar, *s.plan.Epoch)
		defer clamped.Close()
		tar = clamped
	}

	w := newWatch(s.needles)
	l, err := putLayer(s.cache, s.opts.Compression, tar, diffID, index.Options{Tap: w.tap})
	if err != nil {
		return nil, err
	}

	w.searchHeaders(l.Entries)
	l.Sightings = w.sightings
	return l, nil
}

// keep records a layer for later builds. One with a secret's value in it waits until its step is known.
func (s *Sealer) keep(blob digest.Digest, l *layer) error {
	suspect := slices.ContainsFunc(l.Sightings, func(seen sighting) bool { return seen.Secret != "" })

	s.mu.Lock()
	s.layers[blob] = l
	if suspect {
		s.suspects[blob] = true
	}
	s.mu.Unlock()

	if suspect {
		return nil
	}
	return s.cache.Save(s.recordKey(blob), l)
}

// own gives the sealed form of one of the image's own layers.
func (s *Sealer) own(ctx context.Context, blob digest.Digest) (*layer, error) {
	if l := s.layers[blob]; l != nil {
		return l, nil
	}

	// A step can make the very layer that the base has, such as an empty one, and then the engine did not send it.
	i := s.baseLayer(blob)
	if i < 0 {
		return nil, fmt.Errorf("the engine did not send the layer %s", blob)
	}

	var l *layer
	err := s.base.OCI().ReadLayer(ctx, i, func(tar io.Reader) (err error) {
		l, err = s.sealLayer(tar, "")
		return err
	})
	if err != nil {
		return nil, err
	}
	return l, s.keep(blob, l)
}
