package plan_test

import (
	"path"
	"testing"

	"github.com/moby/buildkit/solver/pb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/plan"
)

const mountRoot = "/dev/ours"

// mountedFile gives the content of the one file in a folder that a RUN mounts.
func mountedFile(n *plan.Node, dir string) string {
	for _, m := range n.Op.GetExec().Mounts {
		if source := n.Input(m.Input); m.Dest == dir && source != nil {
			return string(source.Op.GetFile().Actions[0].GetMkfile().Data)
		}
	}
	return ""
}

func TestAVariableOfOursYieldsToTheDockerfileAndStaysOutOfTheImage(t *testing.T) {
	p := planOf(t, "FROM a:1\nENV theirs=kept\nRUN true\n")

	p.Root.SetEnv("THEIRS", "lost")
	p.Root.SetEnv("OURS", "added")

	env := p.Root.Op.GetExec().Meta.Env
	assert.Subset(t, env, []string{"theirs=kept", "OURS=added"})
	assert.NotContains(t, env, "THEIRS=lost")
	assert.NotContains(t, p.Config.Config.Env, "OURS=added")
}

func TestWhoIsSureToBeRoot(t *testing.T) {
	for user, want := range map[string]bool{"root": true, "0:1000": true, "app": false, "1000:0": false} {
		assert.Equal(t, want, planOf(t, "FROM a:1\nUSER "+user+"\nRUN true\n").Root.AsRoot(), user)
	}
}

func TestAProxyIsGivenOnlyWhereNoneIsSet(t *testing.T) {
	p := planOf(t, "FROM a:1\nENV no_proxy=own\nRUN true\n", "HTTPS_PROXY=argument")

	p.Proxy(func(string) string { return "machine" })

	proxy := p.Root.Op.GetExec().Meta.ProxyEnv
	assert.Equal(t, "machine", proxy.HttpProxy)
	assert.Equal(t, "argument", proxy.HttpsProxy)
	assert.Empty(t, proxy.NoProxy)
}

func TestAllOfAptsSettingsGoIntoOneFile(t *testing.T) {
	run := planOf(t, "FROM a:1\nRUN true\n").Root

	run.ConfigureApt(mountRoot, "one;\n")
	run.ConfigureApt(mountRoot, "two;\n")

	assert.Equal(t, "one;\ntwo;\n", mountedFile(run, mountRoot+"/apt-settings"))
	assert.Contains(t, run.Op.GetExec().Meta.Env, "APT_CONFIG="+mountRoot+"/apt-settings/apt.conf")
}

func TestTrustReachesEachRunWithANetworkAndCanDoWithoutTheHelper(t *testing.T) {
	p := planOf(t, "FROM a:1\nRUN --network=none one\nRUN two\n")
	offline, online := p.Runs()[0], p.Runs()[1]

	p.Trust(mountRoot, []byte("bundle"))

	assert.False(t, offline.NeedsHelper())
	assert.Len(t, offline.Op.GetExec().Mounts, 1)
	assert.True(t, online.NeedsHelper())
	assert.Equal(t, "bundle", mountedFile(online, mountRoot+"/ca"))

	online.TrustBundleAlone()

	assert.Equal(t, []string{"/bin/sh", "-c", "two"}, online.Op.GetExec().Meta.Args)
	bundle, _ := online.Env("SSL_CERT_FILE")
	assert.Equal(t, "bundle", mountedFile(online, path.Dir(bundle)))
}

func TestASaltReachesEachStepAndNothingElse(t *testing.T) {
	p := planOf(t, "FROM a:1\nWORKDIR /app\nCOPY <<EOF note\ntext\nEOF\nRUN true\n")
	p.Root.MountCache("/cache", &pb.CacheOpt{ID: "ours"})

	p.Salt(func(*plan.Node) string { return "salt" })

	var salted []int
	for _, n := range p.Nodes() {
		if n.Salt != "" {
			salted = append(salted, n.Line())
		}
	}
	assert.Equal(t, []int{2, 3, 6}, salted, "not the base, the here-document or what the cache starts as")

	copying := p.Root.Parent()
	actions := copying.Op.GetFile().Actions
	require.Len(t, actions, 2)
	assert.EqualValues(t, pb.SkipOutput, actions[0].Output)
	assert.EqualValues(t, len(copying.Inputs), actions[1].Input, "the result of the copy")
	assert.True(t, actions[1].GetRm().AllowNotFound)
}
