// Package e2e_test is the engine suite. It drives the product as a user does, through the layerproof on PATH or, with
// -dagger, through the dagger on PATH. Both front doors must pass it.
package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/layerproof/layerproof/internal/engine/buildkit"
	"github.com/layerproof/layerproof/internal/testing/dockertest"
)

var onDagger = flag.Bool("dagger", false, "drive the Dagger module, and not the command line")

var (
	repository, _ = filepath.Abs("..")
	scratch       string
	// world is a loopback server with a registry, downloads, a git repository and package indexes.
	world *server
)

func TestMain(m *testing.M) {
	flag.Parse()
	code, err := setUp(m)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v\nRun these tests with `make test` or `make test-dagger`, which provide what they need.\n", err)
		code = 1
	}
	os.Exit(code)
}

func setUp(m *testing.M) (code int, err error) {
	if scratch, err = os.MkdirTemp("", "e2e"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	// On Dagger too, BuildKit makes the references that images are held against.
	daemon, err := buildkit.StartDaemon(context.Background(), filepath.Join(scratch, "daemon"), func() {})
	if err != nil {
		return 0, err
	}
	defer daemon.Stop() //nolint:errcheck // its folder goes next
	for name, value := range map[string]string{
		"BUILDKIT_HOST": daemon.Address, "LAYERPROOF_CACHE": filepath.Join(scratch, "cache"), "DOCKER_CONFIG": filepath.Join(scratch, "docker"),
		"DOCKER_HOST": dockertest.NoHost, "SOURCE_DATE_EPOCH": "", "DO_NOT_TRACK": "1", "DAGGER_NO_UPDATE_CHECK": "1", "DAGGER_NO_NAG": "1",
	} {
		if err := os.Setenv(name, value); err != nil {
			return 0, err
		}
	}
	if *onDocker != "" {
		docker, err := startSuitesDocker()
		if err != nil {
			return 0, err
		}
		defer docker.Stop() //nolint:errcheck // the tests have their verdict
	}
	if world, err = startWorld(); err != nil {
		return 0, err
	}
	defer world.Close()
	return m.Run(), nil
}
