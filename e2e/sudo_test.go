package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// underSudo gives a project in the home of the user 65534, with the environment that `sudo -E` leaves.
func underSudo(t *testing.T) (p *project, home string) {
	p = commandLineProject(t, "-- Dockerfile --\nFROM BUSYBOX\nRUN echo hello > /note\n")
	home = filepath.Dir(p.dir)
	p.must("chown", "-R", "65534:65534", home)

	p.env = []string{"SUDO_UID=65534", "SUDO_GID=65534", "HOME=" + home, "XDG_CACHE_HOME=", "LAYERPROOF_CACHE=", "DOCKER_CONFIG="}
	return p, home
}

// sudo runs a command with an empty folder in place of root's home, so that the machine's own is left alone.
func (p *project) sudo(exit int, rootsHome, line string) {
	p.t.Helper()
	script := `mkdir "$0/bin" 2> /dev/null && cp "$(command -v layerproof)" "$(command -v buildkitd)" "$0/bin"
		mount --bind "$0" ~root && PATH=~root/bin:$PATH exec layerproof ` + p.words.Replace(line)
	p.exits(exit, p.exec("unshare", "--mount", "sh", "-c", script, rootsHome))
}

func (p *project) ownedByRoot(dir string) []string {
	return strings.Fields(p.must("find", dir, "(", "-uid", "0", "-o", "-gid", "0", ")", "-printf", "%P\n"))
}

func TestSudoLeavesNothingOfRootsInTheCallersHome(t *testing.T) {
	t.Parallel()
	p, home := underSudo(t)
	rootsHome := t.TempDir()

	p.sudo(0, rootsHome, "init")
	p.sudo(0, rootsHome, "pin")
	p.sudo(0, rootsHome, "run -o ../new/out --cache-to type=local,dest=../layers --cache-to type=registry,ref=WORLD/under-sudo")
	p.sudo(0, rootsHome, "cache save ../mounts")
	p.sudo(2, rootsHome, "run -o ../new/out --platform nonsense/")

	assert.Empty(t, p.ownedByRoot(home))
	assert.FileExists(t, p.path("layerproof.lock"))
	assert.FileExists(t, filepath.Join(home, "layers/index.json"))
	assert.NoDirExists(t, filepath.Join(home, ".cache"))
	assert.DirExists(t, filepath.Join(rootsHome, ".cache/layerproof/blobs"))
}

func TestSudoHandsBackANamedCacheWithoutTheDaemonsFiles(t *testing.T) {
	t.Parallel()
	p, home := underSudo(t)
	rootsHome := t.TempDir()
	p.env = append(p.env, "BUILDKIT_HOST=", "LAYERPROOF_CACHE="+filepath.Join(home, ".cache/named"))

	p.sudo(0, rootsHome, "run")

	assert.Empty(t, p.ownedByRoot(home))
	assert.DirExists(t, filepath.Join(home, ".cache/named/blobs"))
	assert.DirExists(t, filepath.Join(rootsHome, ".cache/layerproof/buildkit/state"))
}

func TestSudoGivesAwayOnlyWhatLayerproofWrote(t *testing.T) {
	t.Parallel()
	p, _ := underSudo(t)
	rootsHome := t.TempDir()

	// An output folder that is root's from an earlier run, and in it things that are not ours.
	caller := p.env
	p.env = []string{"SUDO_UID="}
	p.run(0)
	elsewhere := filepath.Join(t.TempDir(), "roots")
	require.NoError(t, os.WriteFile(elsewhere, nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(p.out, "notes"), nil, 0o600))
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(p.out, ".layerproof/link")))
	require.NoError(t, os.Link(elsewhere, filepath.Join(p.out, ".layerproof/twin")))
	p.env = caller

	p.sudo(0, rootsHome, "run -o ../out")
	assert.ElementsMatch(t, []string{"notes", ".layerproof/twin"}, p.ownedByRoot(p.out))
	assert.Equal(t, []string{"roots"}, p.ownedByRoot(filepath.Dir(elsewhere)))
}
