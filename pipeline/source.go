package pipeline

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/pin"
	"github.com/layerproof/layerproof/internal/registry"
	"github.com/layerproof/layerproof/internal/seal"
)

// source is an image from outside the project, whose layers have not been read.
type source struct {
	pin.Resolved
	name  string
	local bool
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
		s, pins.Registry = &source{name: ref}, w.registry
		var path, tag string
		switch path, tag, s.local = oci.SplitLocal(ref); {
		case s.local:
			if s.Image, err = w.openLocal(ctx, path, tag, platform); err != nil {
				err = fmt.Errorf("%s: %w", w.shorten(ref), err)
			}
			s.name = w.shorten(ref)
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

func (w *workspace) openLocal(ctx context.Context, path, tag string, platform *ocispec.Platform) (*oci.Image, error) {
	local, err := oci.OpenLocal(ctx, path, tag)
	if err != nil {
		return nil, err
	}
	w.own(local)
	return local.Select(platform)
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
	return w.imports.do(s.Image.Descriptor.Digest.String(), func() (*image.Image, error) {
		return w.read(ctx, s, func() (*image.Image, error) { return seal.Import(ctx, w.cache, s.name, s.Image) })
	})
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
