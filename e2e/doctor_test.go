package e2e_test

import (
	"crypto/rand"
	"encoding/base64"
	"os"
	"testing"

	"github.com/moby/buildkit/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/engine/buildkit"
)

func TestDoctorSaysWhatItFoundAndWhatToDo(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, "")
	secret := base64.StdEncoding.EncodeToString([]byte("user:" + rand.Text()))
	p.put("docker/config.json", `{"auths": {"a.example": {"auth": "`+secret+`"}}, "credHelpers": {"b.example": "absent"}}`)
	p.env = []string{"DOCKER_CONFIG=" + p.path("docker")}

	printed := p.must("layerproof", "doctor")
	assert.Contains(t, printed, "`run` uses BuildKit at "+os.Getenv("BUILDKIT_HOST"))
	assert.Contains(t, printed, "the engine runs programs for "+native)
	assert.Contains(t, printed, "has a login for a.example\n")
	assert.Contains(t, printed, "docker-credential-absent is asked for b.example, but is not on PATH\n    → install it")
	assert.NotContains(t, printed, secret)

	// A cache on a small disk, and a daemon that is not there.
	p.env = []string{"BUILDKIT_HOST=unix://" + p.path("nobody-listens"), "LAYERPROOF_CACHE=small"}
	printed = p.exits(1, p.exec("unshare", "--mount", "sh", "-ec", "mkdir small; mount -t tmpfs -o size=10m tmpfs small; layerproof doctor")).stdout
	assert.Contains(t, printed, "`run` cannot start its engine\n    → connect to BuildKit at unix://")
	assert.Regexp(t, `10(\.\d+)? MB free for the cache, in \S+/small\n    → that is little`, printed)
}

func TestDoctorKnowsACacheThatSudoLeftToRoot(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, "")
	p.must("sh", "-ec", `cp "$(command -v layerproof)" . && chmod -R a+rX ../.. && mkdir -m 700 .cache`)
	p.env = []string{"HOME=" + p.dir, "XDG_CACHE_HOME=", "LAYERPROOF_CACHE="}

	printed := p.exits(1, p.exec("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "./layerproof", "doctor")).stdout
	assert.Contains(t, printed, p.path(".cache")+" is root's")
	assert.Contains(t, printed, "sudo chown $USER")
}

// Docker's built-in builder is held to the same test as these two.
func TestADaemonIsFitOnlyIfItGrantsWhatProbesNeed(t *testing.T) {
	t.Parallel()
	commandLineProject(t, "")

	lack := func(address string) string {
		daemon, err := client.New(t.Context(), address)
		require.NoError(t, err)
		defer daemon.Close()

		lack, err := buildkit.Lack(t.Context(), daemon)
		require.NoError(t, err)
		return lack
	}

	assert.Empty(t, lack(os.Getenv("BUILDKIT_HOST")))
	assert.Contains(t, lack(startOrdinaryDaemon(t)), "does not grant security.insecure")
}
