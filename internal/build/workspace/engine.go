package workspace

import (
	"cmp"
	"context"
	"fmt"

	"github.com/layerproof/layerproof/internal/engine/buildkit"
)

func (w *Workspace) openEngine() (err error) {
	w.Engine = w.Env.Engine
	if w.Engine == nil {
		w.Engine, err = w.newBuildKit()
		if err != nil {
			return err
		}
	}

	w.CloseLater(w.Engine)
	return nil
}

func (w *Workspace) newBuildKit() (*buildkit.Engine, error) {
	choice := cmp.Or(buildkit.Choice(w.Options.Engine), buildkit.Auto)
	if w.Options.BuildKit != "" && choice != buildkit.Auto && choice != buildkit.Remote {
		return nil, fmt.Errorf("--buildkit names a remote daemon, which --engine %s would not use; drop one of the two", choice)
	}

	return buildkit.New(w.Cache, buildkit.Options{
		Choice:     choice,
		Host:       cmp.Or(w.Options.BuildKit, w.Env.BuildKitHost),
		TLSDir:     w.Options.TLSDir,
		PrivateDir: w.Env.DaemonDir,
		Docker:     w.Env.Docker,
		ConfigFile: w.Env.Path(w.Options.BuildKitConfig),
		SSH:        w.Options.SSH,
		CacheFrom:  w.Options.CacheFrom,
		CacheTo:    w.Options.CacheTo,
		Allow:      w.Options.Allow,
		Notify:     func(message string) { w.Display.Notef("%s", message) },
	})
}

// ClearCache empties the cache and those of the daemons that we start, and gives the bytes of the former.
func (w *Workspace) ClearCache(ctx context.Context) (int64, error) {
	if err := w.OpenCacheAndEngine(); err != nil {
		return 0, err
	}

	freed, err := w.Cache.Clear()
	if err != nil {
		return 0, err
	}
	if daemon, ok := w.Engine.(*buildkit.Engine); ok {
		return freed, daemon.Clear(ctx)
	}
	return freed, nil
}
