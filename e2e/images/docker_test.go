package images_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/testing/dockertest"
)

func TestImagesStartAndStopUnderDocker(t *testing.T) {
	docker := dockertest.Start(t, "../../.cache/docker")
	fetch := func(url string) []string {
		return []string{"python3", "-c", "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])", url}
	}

	for _, c := range []struct {
		image          string
		command, ready []string
		exit           string
	}{
		{image: "base", command: []string{"sleep", "600"}, ready: []string{"pgrep", "-x", "sleep"}, exit: "143"},
		{image: "openclaw", ready: fetch("http://127.0.0.1:18789/healthz"), exit: "0"},
		{image: "hermes", ready: fetch("http://127.0.0.1:8642/health"), exit: "0"},
	} {
		t.Run(c.image, func(t *testing.T) {
			image := docker.Load(t, built(t, c.image).archive())
			id := docker.Must(t, append([]string{"run", "--detach", "--pull=never", "--network=none", image}, c.command...)...)
			defer docker.Must(t, "rm", "--force", id)

			for deadline := time.Now().Add(5 * time.Minute); docker.Run(t, "", append([]string{"exec", id}, c.ready...)...).Exit != 0; time.Sleep(time.Second) {
				running := docker.Must(t, "inspect", "--format={{.State.Running}}", id) == "true"
				require.True(t, running && time.Now().Before(deadline), docker.Run(t, "", "logs", id))
			}

			asked := time.Now()
			docker.Must(t, "stop", "--time=60", id)
			exit := docker.Must(t, "wait", id)
			t.Logf("stopped after %s with exit code %s", time.Since(asked), exit)
			assert.Equal(t, c.exit, exit, docker.Run(t, "", "logs", id))
		})
	}
}
