package dagger

import (
	"context"
	"crypto/rand"
	"os"
	"path"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/engine/dagger/install"
	"github.com/layerproof/layerproof/internal/helper"
)

// provideHelper makes this program the helper, which package builtin lets it be.
//
// To upload it would be the largest cost of a small call, so that is done once for each engine, into a cache volume.
// From there the helper copies itself to a folder, which unlike a volume can be mounted read-only. That command is the
// same in every call, so Dagger answers it from its cache.
func (e *Engine[D]) provideHelper(ctx context.Context) (Mount[D], error) {
	ctx, end := e.spans.Hide(ctx, "provide the helper")
	defer end()

	version, err := install.Version()
	if err != nil {
		return Mount[D]{}, err
	}

	// The id has no slash, unlike that of every cache that a Dockerfile can mount. So no step can write to it.
	volume := Mount[D]{Type: pb.MountType_CACHE, Dest: "/kept", ID: "layerproof-helper-" + version}
	folder := Mount[D]{Dest: "/folder", Source: new(e.runtime.Empty())}

	// Two calls on a new engine may share one failed attempt, though one of them has filled the volume since.
	const uploads = 2
	for attempt := 0; ; attempt++ {
		d, _, err := e.runtime.Exec(ctx, e.copyHelper(volume, folder))
		if err == nil {
			d, err = e.runtime.Sync(ctx, d)
			return Mount[D]{Dest: path.Dir(helperPath), Source: &d, ReadOnly: true}, err
		}
		if attempt == uploads {
			return Mount[D]{}, err
		}

		if err := e.uploadSelf(ctx, volume); err != nil {
			return Mount[D]{}, err
		}
	}
}

// copyHelper gives the command with which the helper in one mount copies itself to another.
func (e *Engine[D]) copyHelper(from, to Mount[D]) Exec[D] {
	return Exec[D]{
		Root:        e.runtime.Empty(),
		Args:        []string{path.Join(from.Dest, helper.Name), install.Verb, to.Dest},
		Mounts:      []Mount[D]{from, to},
		Result:      to.Dest,
		MustSucceed: true,
	}
}

func (e *Engine[D]) uploadSelf(ctx context.Context, volume Mount[D]) error {
	dir, err := os.MkdirTemp(e.scratch, "helper")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	if err := install.Into(dir); err != nil {
		return err
	}

	// The path is new each time, so that the command runs even if the engine has since dropped only the volume.
	uploaded := Mount[D]{Dest: "/" + rand.Text(), Source: new(e.runtime.Upload(dir, nil, nil)), ReadOnly: true}
	_, _, err = e.runtime.Exec(ctx, e.copyHelper(uploaded, volume))
	return err
}
