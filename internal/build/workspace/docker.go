package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/engine/buildkit"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/report"
)

// Docker is the user's Docker daemon: an engine, and a store of images.
type Docker interface {
	buildkit.Docker
	// FindImage takes a name or an ID, and gives nil if Docker has no such image.
	FindImage(ctx context.Context, name string) (*DockerImage, error)
	// SaveImage gives what `docker save` would write.
	SaveImage(ctx context.Context, id digest.Digest) (io.ReadCloser, error)
	// LoadImage puts the platforms of one image under some tags. It leaves the result's Name empty.
	LoadImage(ctx context.Context, cache *blobcache.Store, images []*oci.Image, tags []string) (report.Loaded, error)
}

// DockerImage is an image that Docker has.
type DockerImage struct {
	// ID is the digest of its config in the classic store, and of its manifest or index in the containerd store.
	ID digest.Digest
	// RegistryDigests are those under which it was pulled or pushed.
	RegistryDigests []digest.Digest
}

// dockerPrefix marks an IMAGE that is in Docker. It is spelt as skopeo and podman spell it.
const dockerPrefix = "docker-daemon:"

// InDocker reports whether an IMAGE names one in Docker.
func InDocker(ref string) bool { return strings.HasPrefix(ref, dockerPrefix) }

// Docker gives the user's Docker, once that has answered.
func (w *Workspace) Docker(ctx context.Context) (Docker, error) {
	if w.Env.Docker == nil {
		return nil, errors.New("only the command line can reach Docker; use an archive, with `docker save` or `docker load`")
	}

	_, err := w.Env.Docker.Info(ctx)
	return w.Env.Docker, err
}

func (w *Workspace) openInDocker(ctx context.Context, ref string, platform *ocispec.Platform) (*Source, error) {
	archive, err := w.saveFromDocker(ctx, strings.TrimPrefix(ref, dockerPrefix))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	w.CloseLater(archive)

	img, err := archive.Select(platform)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	return &Source{Name: ref, Image: img, From: report.FromDocker, Local: true, archive: archive}, nil
}

func (w *Workspace) saveFromDocker(ctx context.Context, name string) (*oci.Local, error) {
	if _, err := reference.ParseAnyReference(name); err != nil {
		return nil, fmt.Errorf("%w; write it as %sNAME[:TAG]", err, dockerPrefix)
	}
	docker, err := w.Docker(ctx)
	if err != nil {
		return nil, err
	}

	found, err := docker.FindImage(ctx, name)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, errors.New("there is no such image in Docker; `docker images` lists those that it has")
	}

	// By its ID, since a name without a tag would save every tag.
	defer w.Display.Start("save " + name + " from Docker").End()
	saved, err := docker.SaveImage(ctx, found.ID)
	if err != nil {
		return nil, err
	}
	defer saved.Close()

	return oci.ReadArchive(ctx, saved)
}

// OpenNamedImage is OpenImage for a name that the user wrote. A bare name means a registry, but they may have meant an
// image in Docker, so it points one out.
func (w *Workspace) OpenNamedImage(ctx context.Context, ref string, platform *ocispec.Platform, resolver pins.Resolver) (*Source, error) {
	source, err := w.OpenImage(ctx, ref, platform, resolver)
	if _, _, local := w.Env.SplitLocal(ref); local || InDocker(ref) {
		return source, err
	}

	if err != nil {
		if w.namesake(ctx, ref) == nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w\nDocker has an image of that name. To use it, write %s%s, or for a base --replace %[3]s=%[2]s%[3]s", err, dockerPrefix, ref)
	}

	// A digest, written or pinned, leaves no doubt about what was meant.
	if _, hasDigest := pins.WithoutDigest(ref); hasDigest || source.Pinned {
		return source, nil
	}
	other := w.namesake(ctx, ref)
	if other == nil || other.is(source) {
		return source, nil
	}

	warned := *source
	warned.Warning = fmt.Sprintf("%s is read from its registry, but Docker has another image of that name; to use that one, write %s%[1]s", ref, dockerPrefix)
	if _, again := w.warned.LoadOrStore(ref, true); !again {
		w.Display.Notef("warning: %s", warned.Warning)
	}
	return &warned, nil
}

// namesake gives the image that Docker has under a registry's name, or nil. The command does not depend on Docker, so a
// daemon that is absent or slow has none.
func (w *Workspace) namesake(ctx context.Context, ref string) *DockerImage {
	if _, err := reference.ParseNormalizedNamed(ref); err != nil || w.Env.Docker == nil {
		return nil
	}

	found, _ := w.namesakes.Do(ref, func() (*DockerImage, error) {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		return w.Env.Docker.FindImage(ctx, ref)
	})
	return found
}

// is reports whether Docker's image is the registry's, or another platform of it.
func (d *DockerImage) is(s *Source) bool {
	theirs := []digest.Digest{s.Index, s.Image.Descriptor.Digest, s.Image.Manifest.Config.Digest}
	isTheirs := func(known digest.Digest) bool { return slices.Contains(theirs, known) }
	return isTheirs(d.ID) || slices.ContainsFunc(d.RegistryDigests, isTheirs)
}
