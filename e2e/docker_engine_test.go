package e2e_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/testing/dockertest"
)

var onDocker = flag.String("docker", "", "build and probe in a private Docker with this image `store`: classic or containerd")

// buildKitImage stands in for moby/buildkit. No registry has that name.
const buildKitImage = "localhost/buildkit:test"

func hasContainerdStore() bool { return *onDocker == "containerd" }

// dockerOptions give the store that -docker asks for, or else the classic one.
func dockerOptions() dockertest.Options {
	opts := dockertest.Options{Programs: filepath.Join(repository, ".cache/docker")}
	if hasContainerdStore() {
		opts.Root = filepath.Join(repository, ".cache/docker-root")
	}
	return opts
}

// importBuildKit gives a Docker the image that the engine's container is made from.
func importBuildKit(ctx context.Context, docker *dockertest.Daemon) error {
	pack := exec.CommandContext(ctx, filepath.Join(repository, "scripts/buildkit-root"))
	pack.Stderr = os.Stderr
	root, err := pack.StdoutPipe()
	if err != nil {
		return err
	}
	if err := pack.Start(); err != nil {
		return err
	}

	cmd := docker.Command(ctx, "import", `--change=ENTRYPOINT ["buildkitd"]`, "--change=ENV PATH=/bin", "-", buildKitImage)
	cmd.Stdin = root
	output, err := cmd.CombinedOutput()
	root.Close()

	if err := errors.Join(err, pack.Wait()); err != nil {
		return fmt.Errorf("import %s: %w: %s", buildKitImage, err, output)
	}
	return nil
}

// startSuitesDocker starts the Docker that -docker makes the engine of every test. BUILDKIT_HOST stays set, for the
// stock builds that images are held against.
func startSuitesDocker() (*dockertest.Daemon, error) {
	if *onDocker != "classic" && !hasContainerdStore() {
		return nil, errors.New("-docker takes classic or containerd")
	}
	docker, err := dockertest.Launch(dockerOptions())
	if err != nil {
		return nil, err
	}

	err = errors.Join(
		importBuildKit(context.Background(), docker),
		os.Setenv("DOCKER_HOST", docker.Host()),
		os.Setenv("LAYERPROOF_BUILDKIT_IMAGE", buildKitImage),
		os.Setenv("LAYERPROOF_BUILDKIT_NETWORK", "host"), // the tests' servers are on loopback
	)
	if err != nil {
		return nil, errors.Join(err, docker.Stop())
	}
	return docker, nil
}

// withEngine forces the engine that -docker asks for, unless the test has chosen a daemon of its own.
func (p *project) withEngine(program string, args []string) []string {
	if *onDocker == "" || program != "layerproof" || len(args) == 0 {
		return args
	}

	takesEngine := slices.Contains([]string{"run", "plan", "publish", "pin", "compare", "repro", "check"}, args[0])
	hasChosen := slices.ContainsFunc(p.env, func(variable string) bool { return strings.HasPrefix(variable, "BUILDKIT_HOST=") })
	if !takesEngine || hasChosen {
		return args
	}
	return slices.Concat(args[:1], []string{"--engine=docker"}, args[1:])
}

func TestTheSuiteRunsInDockerIfAsked(t *testing.T) {
	if *onDocker == "" {
		t.Skip("asked for with -docker")
	}
	t.Parallel()

	printed := newProject(t, "-- Dockerfile --\nFROM BUSYBOX\nRUN true\n").run(0).printed
	require.Contains(t, printed, "engine: BuildKit in the container layerproof-buildkit-")
	assert.Equal(t, hasContainerdStore(), !strings.Contains(printed, "classic image store"), printed)
}
