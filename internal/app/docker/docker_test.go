package docker

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/cli/cli/config/configfile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/engine/buildkit"
	"github.com/layerproof/layerproof/internal/testing/imagetest"
)

const repository = "../../.."

func TestTheImageHasTheVersionOfTheTools(t *testing.T) {
	tools, err := os.ReadFile(filepath.Join(repository, "tools/go.mod"))
	require.NoError(t, err)

	assert.Contains(t, string(tools), "github.com/"+strings.Replace(DefaultImage, ":", " ", 1)+" ")
}

func TestOnlyTheCommandLineLinksDockersClient(t *testing.T) {
	linked := func(packages ...string) []string {
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...)
		cmd.Dir = repository
		listed, err := cmd.Output()
		require.NoError(t, err)
		return strings.Fields(string(listed))
	}

	const library = "github.com/moby/moby/client"
	assert.Contains(t, linked("./cmd/layerproof"), library)
	assert.NotContains(t, linked("./pipeline", "./checks", "./internal/app/module", "./internal/engine/..."), library)
}

// specOf uses no daemon, and none of the machine's settings.
func specOf(t *testing.T, opts Options, configFile string) *spec {
	t.Helper()
	if opts.Proxy == nil {
		opts.Proxy = func(string) string { return "" }
	}
	c := New(opts)
	c.config = func() *configfile.ConfigFile {
		return &configfile.ConfigFile{Proxies: map[string]configfile.ProxyConfig{"default": {HTTPProxy: "http://dockers", HTTPSProxy: "http://dockers"}}}
	}

	s, err := c.newSpec("unix:///socket", buildkit.Container{ConfigFile: configFile})
	require.NoError(t, err)
	return s
}

const mirrorConfig = `
[registry."mirror.example"]
ca = ["ca.pem"]
tlsconfigdir = ["certs.d", "absent"]
keypair = [{key = "pair/key.pem", cert = "pair/cert.pem"}]
`

func writeMirrorConfig(t *testing.T) {
	t.Chdir(t.TempDir())
	imagetest.WriteFiles(t, ".", map[string]string{
		"buildkitd.toml": mirrorConfig, "ca.pem": "ca", "pair/key.pem": "key", "pair/cert.pem": "cert",
		"certs.d/other.crt": "other", "certs.d/notes.txt": "unrelated", "bundle.pem": "bundle",
	})
}

func TestTheContainerGetsTheFilesThatItsConfigNames(t *testing.T) {
	writeMirrorConfig(t)

	files := map[string]string{}
	archive := tar.NewReader(bytes.NewReader(specOf(t, Options{CABundle: "bundle.pem"}, "buildkitd.toml").files))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)

		data, err := io.ReadAll(archive)
		require.NoError(t, err)
		files["/"+header.Name] = string(data)
	}

	assert.Equal(t, map[string]string{
		configPath: mirrorConfig, bundlePath: "bundle",
		"/ca.pem": "ca", "/pair/key.pem": "key", "/pair/cert.pem": "cert", "/certs.d/other.crt": "other",
	}, files)
}

func TestOtherSettingsGetAnotherContainer(t *testing.T) {
	writeMirrorConfig(t)
	configured := specOf(t, Options{}, "buildkitd.toml").name
	assert.Equal(t, configured, specOf(t, Options{}, "buildkitd.toml").name)

	imagetest.WriteFiles(t, ".", map[string]string{"ca.pem": "renewed"})
	names := map[string]bool{configured: true}
	for _, s := range []*spec{
		specOf(t, Options{}, "buildkitd.toml"),
		specOf(t, Options{}, ""),
		specOf(t, Options{Image: "localhost/buildkit"}, ""),
		specOf(t, Options{Network: "host"}, ""),
	} {
		names[s.name] = true
	}
	assert.Len(t, names, 5)
}

func TestTheUsersProxyOutranksDockers(t *testing.T) {
	theirs := map[string]string{"HTTPS_PROXY": "http://users"}
	s := specOf(t, Options{Proxy: func(name string) string { return theirs[name] }}, "")

	assert.Equal(t, []string{"HTTPS_PROXY=http://users", "HTTP_PROXY=http://dockers", "http_proxy=http://dockers", "https_proxy=http://users"}, s.config.Env)
}
