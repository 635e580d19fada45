package doctor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/app/docker"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/engine/buildkit"
	"github.com/layerproof/layerproof/report"
)

// engines lists the kinds of engine, in the order in which one is chosen. While one works, only Docker is missed,
// since more depends on that.
func engines(ctx context.Context, ws *workspace.Workspace, ready bool) []report.Fact {
	remote := report.Fact{Topic: "engine", Found: "BUILDKIT_HOST is " + ws.Env.BuildKitHost}
	if ws.Env.BuildKitHost == "" {
		remote.Found = "BUILDKIT_HOST is not set"
	}

	private := report.Fact{Topic: "engine", Found: "this machine has what a private buildkitd needs"}
	if err := buildkit.CheckPrivate(); err != nil {
		private.Found = err.Error()
		if !ready {
			private.Advice = "on Linux, `sudo make install` provides one, for `sudo layerproof run`"
		}
	}

	dagger := report.Fact{Topic: "engine", Found: "there is no dagger on PATH, which only the Dagger module needs"}
	if program, err := exec.LookPath("dagger"); err == nil {
		dagger.Found = "Dagger is at " + program
	}
	return []report.Fact{remote, private, dockerFact(ctx, ws, ready), dagger}
}

func dockerFact(ctx context.Context, ws *workspace.Workspace, ready bool) report.Fact {
	info, err := ws.Env.Docker.Info(ctx)
	if unusable, ok := errors.AsType[*docker.Unusable](err); ok {
		fact := report.Fact{Topic: "engine", Found: unusable.Found(), Advice: unusable.Advice}
		if ready {
			fact.Advice = "for --load and docker-daemon: images, " + fact.Advice
		}
		return fact
	}

	store := "classic"
	if info.ContainerdStore {
		store = "containerd"
	}
	return report.Fact{Topic: "engine", Found: fmt.Sprintf("%s has the %s image store", info, store)}
}

// chosenEngine connects to the engine that a run would use, and reports whether that worked.
func chosenEngine(ctx context.Context, ws *workspace.Workspace) ([]report.Fact, bool) {
	err := ws.OpenCacheAndEngine()
	if ws.Cache == nil {
		return []report.Fact{cacheFault(ws, err)}, false
	}

	var description string
	var runs []ocispec.Platform
	if err == nil {
		description, runs, err = ws.Engine.(*buildkit.Engine).Describe(ctx)
	}

	switch {
	case errors.Is(err, buildkit.ErrNoEngine):
		return []report.Fact{{Topic: "engine", Found: "`run` has no engine", Advice: "provide one of those above; Docker is the simplest"}}, false
	case err != nil:
		return []report.Fact{{Topic: "engine", Found: "`run` cannot start its engine", Advice: err.Error()}}, false
	}
	return []report.Fact{{Topic: "engine", Found: "`run` uses " + description}, emulation(runs)}, true
}

// emulation misses only the two architectures that most images are built for.
func emulation(runs []ocispec.Platform) report.Fact {
	var architectures []string
	for _, platform := range runs {
		if !slices.Contains(architectures, platform.Architecture) {
			architectures = append(architectures, platform.Architecture)
		}
	}

	fact := report.Fact{Topic: "emulation", Found: "the engine runs programs for " + strings.Join(architectures, ", ")}
	for _, common := range []string{"amd64", "arm64"} {
		if !slices.Contains(architectures, common) {
			fact.Advice = fmt.Sprintf("for RUN steps and probes on linux/%s, install qemu-user-static on the engine's machine, "+
				"or run `docker run --privileged --rm tonistiigi/binfmt --install %[1]s`", common)
		}
	}
	return fact
}
