package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/seal"
	pin "github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/publish/registry"
)

// source is an image from outside the project, whose layers have not been read.
type source struct {
	pin.Resolved
	name  string
	local bool
	// archive is the folder or archive that a local image is in, and tag what picked it there.
	archive *oci.Local
	tag     string
}

// open finds an IMAGE. Without a platform it takes the only one, or else this machine's.
func (w *workspace) open(ctx context.Context, ref string, platform *ocispec.Platform, pins pin.Resolver) (*source, error) {
	key := ref
	if platform != nil {
		key += " " + oci.FormatPlatform(*platform)
	}
	if governing, ok := pins.Lock.Governing(ref); ok {
		entry, _ := pins.Lock.Get(governing)
		key += fmt.Sprint(entry)
	}
	return w.outside.do(key, func() (s *source, err error) {
		path, tag, local := oci.SplitLocal(ref)
		s = &source{name: ref, local: local, tag: tag}
		pins.Registry = w.registry

		switch {
		case local:
			s.name = w.shorten(ref)
			if err = w.openLocal(ctx, s, path, platform); err != nil {
				err = fmt.Errorf("%s: %w", s.name, err)
			}
		case platform == nil:
			s.Resolved, err = pins.Any(ctx, ref)
		default:
			s.Resolved, err = pins.Resolve(ctx, ref, *platform)
		}
		return s, err
	})
}

// shorten drops the folder from a path of the Dagger module's, which would mean nothing to its user.
func (w *workspace) shorten(path string) string {
	if w.host != nil && filepath.IsAbs(path) {
		return filepath.Base(path)
	}
	return path
}

func (w *workspace) openLocal(ctx context.Context, s *source, path string, platform *ocispec.Platform) (err error) {
	if s.archive, err = oci.OpenLocal(ctx, path, s.tag); err != nil {
		return err
	}
	w.own(s.archive)

	s.Image, err = s.archive.Select(platform)
	return err
}

// openGiven opens the IMAGE of a command that takes one.
func (w *workspace) openGiven(ctx context.Context, ref string) (*source, error) {
	platforms, err := w.opts.platforms()
	switch {
	case err != nil:
		return nil, err
	case len(platforms) > 1:
		return nil, errors.New("this command reads one platform at a time; give one --platform")
	case len(platforms) == 1:
		return w.open(ctx, ref, &platforms[0], pin.Resolver{})
	}
	return w.open(ctx, ref, nil, pin.Resolver{})
}

// scan indexes an image where it is.
func (w *workspace) scan(ctx context.Context, s *source, opts index.Options) (*image.Image, error) {
	return w.read(ctx, s, func() (*image.Image, error) { return image.Scan(ctx, s.name, s.Image, opts) })
}

// pull brings an image into the store.
func (w *workspace) pull(ctx context.Context, s *source) (*image.Image, error) {
	key := s.Image.Descriptor.Digest.String()
	load := seal.Import
	if s.local {
		// Two archives of one image can differ in being whole.
		key += " " + s.name
		load = importVerified
	}

	return w.imports.do(key, func() (*image.Image, error) {
		return w.read(ctx, s, func() (*image.Image, error) { return load(ctx, w.cache, s.name, s.Image) })
	})
}

// importVerified also reads the layers that the store had already. Otherwise an archive that was damaged since it was
// last read would pass for what it once was.
func importVerified(ctx context.Context, cache *blobcache.Store, name string, given *oci.Image) (*image.Image, error) {
	var opened sync.Map
	watched := *given
	watched.Blobs = func(ctx context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
		opened.Store(desc.Digest, true)
		return given.Blobs(ctx, desc)
	}

	img, err := seal.Import(ctx, cache, name, &watched)
	if err != nil {
		return nil, err
	}

	unread := func(i int) bool {
		_, read := opened.LoadOrStore(given.Manifest.Layers[i].Digest, true)
		return !read
	}
	if err := image.EachLayer(ctx, given, unread, given.VerifyLayer); err != nil {
		return nil, err
	}
	return img, nil
}

func (w *workspace) read(ctx context.Context, s *source, read func() (*image.Image, error)) (img *image.Image, err error) {
	defer w.display.Start("read " + s.name).End()
	if s.local {
		img, err = read()
	} else {
		err = registry.Retry(ctx, func() (err error) {
			img, err = read()
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return img, nil
}
