package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/seal"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/report"
)

// Source is an image from outside the project, whose layers have not been read.
type Source struct {
	// Name is what messages call it.
	Name  string
	Image *oci.Image
	From  report.From
	// Local is set for an image in a folder, an archive or Docker.
	Local bool
	// Index is the digest of the registry's index that the image was chosen from, if there is one.
	Index digest.Digest
	// Pinned is set if the lock file chose the image.
	Pinned bool
	// Warning is set if Docker has another image under the name.
	Warning string

	// archive is the folder or archive that a local image is in, and tag what picked it there.
	archive *oci.Local
	tag     string
}

// OpenImage finds an IMAGE. Without a platform it takes the only one, or else this machine's.
func (w *Workspace) OpenImage(ctx context.Context, ref string, platform *ocispec.Platform, resolver pins.Resolver) (*Source, error) {
	key := ref
	if platform != nil {
		key += " " + oci.FormatPlatform(*platform)
	}
	// The two sides of a comparison may pin one tag to different images.
	if governing, ok := resolver.Lock.Governing(ref); ok {
		entry, _ := resolver.Lock.Get(governing)
		key += fmt.Sprint(entry)
	}

	return w.sources.Do(key, func() (*Source, error) {
		if InDocker(ref) {
			return w.openInDocker(ctx, ref, platform)
		}

		path, tag, local := w.Env.SplitLocal(ref)
		if !local {
			return w.openRemote(ctx, ref, platform, resolver)
		}

		source := &Source{Name: w.Env.ShortPath(ref), From: report.FromArchive, Local: true, tag: tag}
		if oci.IsLayout(path) {
			source.From = report.FromFolder
		}
		if err := w.openLocal(ctx, source, path, platform); err != nil {
			return nil, fmt.Errorf("%s: %w", source.Name, err)
		}
		return source, nil
	})
}

func (w *Workspace) openRemote(ctx context.Context, ref string, platform *ocispec.Platform, resolver pins.Resolver) (*Source, error) {
	resolver.Registry = w.Registry

	var found pins.Resolved
	var err error
	if platform == nil {
		found, err = resolver.Any(ctx, ref)
	} else {
		found, err = resolver.Resolve(ctx, ref, *platform)
	}
	if err != nil {
		return nil, err
	}
	return &Source{Name: ref, From: report.FromRegistry, Image: found.Image, Index: digest.Digest(found.Index), Pinned: found.Pinned}, nil
}

func (w *Workspace) openLocal(ctx context.Context, s *Source, path string, platform *ocispec.Platform) (err error) {
	s.archive, err = oci.OpenLocal(ctx, path, s.tag)
	if err != nil {
		return err
	}
	w.CloseLater(s.archive)

	s.Image, err = s.archive.Select(platform)
	return err
}

// OpenGivenImage opens the IMAGE of a command that takes one, for the platform of --platform.
func (w *Workspace) OpenGivenImage(ctx context.Context, ref string) (*Source, error) {
	platforms, err := w.Options.ParsePlatforms()
	if err != nil {
		return nil, err
	}

	switch len(platforms) {
	case 0:
		return w.OpenNamedImage(ctx, ref, nil, pins.Resolver{})
	case 1:
		return w.OpenNamedImage(ctx, ref, &platforms[0], pins.Resolver{})
	default:
		return nil, errors.New("this command reads one platform at a time; give one --platform")
	}
}

// Listing gives the platforms and the index that an image was chosen from.
func (w *Workspace) Listing(ctx context.Context, s *Source) (oci.Listing, error) {
	if s.archive != nil {
		return s.archive.Listing(ctx, s.Image, s.tag)
	}
	if s.Index == "" {
		return oci.Alone(s.Image), nil
	}

	// The digest names the very index that the image was chosen from, even if the tag has moved since.
	repository, _ := pins.WithoutDigest(s.Name)
	found, err := w.Registry.Resolve(ctx, repository+"@"+string(s.Index))
	if err != nil {
		return oci.Listing{}, err
	}
	return oci.ReadListing(ctx, found.Blobs, found.Descriptor)
}

// Scan indexes an image where it is.
func (w *Workspace) Scan(ctx context.Context, s *Source, opts index.Options) (*image.Image, error) {
	return w.readLayers(ctx, s, func() (*image.Image, error) { return image.Scan(ctx, s.Name, s.Image, opts) })
}

// Pull brings an image into the cache, where an engine can read it.
func (w *Workspace) Pull(ctx context.Context, s *Source) (*image.Image, error) {
	key := s.Image.Descriptor.Digest.String()
	load := seal.Import
	if s.Local {
		// Of two archives of one image, one may be damaged.
		key += " " + s.Name
		load = importVerified
	}

	return w.pulled.Do(key, func() (*image.Image, error) {
		return w.readLayers(ctx, s, func() (*image.Image, error) { return load(ctx, w.Cache, s.Name, s.Image) })
	})
}

// importVerified also reads the layers that the cache had already. Otherwise an archive that was damaged since it was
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

// readLayers shows that an image is being read, and tries again if a registry breaks off.
func (w *Workspace) readLayers(ctx context.Context, s *Source, read func() (*image.Image, error)) (img *image.Image, err error) {
	defer w.Display.Start("read " + s.Name).End()

	if s.Local {
		img, err = read()
	} else {
		err = registry.Retry(ctx, func() (err error) {
			img, err = read()
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Name, err)
	}
	return img, nil
}
