package dagger

import (
	"testing"

	"github.com/moby/buildkit/solver/pb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
)

// translated gives a RUN as it would go to Dagger, in a build that has the secret "given".
func translated(t *testing.T, run *pb.ExecOp) Exec[string] {
	t.Helper()

	run.Mounts = append([]*pb.Mount{{Dest: "/"}}, run.Mounts...)
	from := &plan.Node{Op: &pb.Op{}}
	b := &build[string]{results: map[*plan.Node]*result[string]{from: {dir: "base"}}}
	b.request = engine.Build{Secrets: map[string][]byte{"given": []byte("value")}}

	exec, err := b.translate(&plan.Node{Op: &pb.Op{Op: &pb.Op_Exec{Exec: run}}, Inputs: []*plan.Node{from}}, 0)
	require.NoError(t, err)
	return exec
}

// The arguments are part of the step's cache key.
func TestSecretsAndProxiesStayOutOfAStepsArguments(t *testing.T) {
	exec := translated(t, &pb.ExecOp{
		Meta: &pb.Meta{
			Args:     []string{"make"},
			Env:      []string{"TOKEN=from ENV", "no_proxy=from ENV"},
			ProxyEnv: &pb.ProxyEnv{HttpProxy: "proxy"},
		},
		Secretenv: []*pb.SecretEnv{{ID: "given", Name: "TOKEN"}, {ID: "absent", Name: "OPTIONAL"}},
	})

	script := `{"Env":["no_proxy=from ENV","OPTIONAL="],` +
		`"Inherit":["ALL_PROXY","all_proxy","FTP_PROXY","ftp_proxy","HTTPS_PROXY","https_proxy","HTTP_PROXY","http_proxy","NO_PROXY","TOKEN","HOME"],` +
		`"Salt":" 0"}`
	assert.Equal(t, []string{helperPath, helper.VerbStep, script, "make"}, exec.Args)
	assert.Equal(t, []Variable{{Name: "HTTP_PROXY", Value: "proxy"}}, exec.Volatile)
	assert.Equal(t, []Variable{{Name: "TOKEN", Value: "value", ID: "given"}}, exec.SecretEnv)
	assert.False(t, exec.Privileged)
}

func TestAStepWithoutANetworkStartsAsRootAndIsConfinedFirst(t *testing.T) {
	for user, want := range map[string]string{"": `"User":"0"`, "app": `"User":"app"`} {
		exec := translated(t, &pb.ExecOp{Meta: &pb.Meta{Args: []string{"make"}, User: user}, Network: pb.NetMode_NONE})

		assert.True(t, exec.Privileged)
		assert.Empty(t, exec.User)
		require.Len(t, exec.Args, 6)
		assert.Equal(t, helper.VerbConfine, exec.Args[1])
		assert.Contains(t, exec.Args[4], want)
		assert.NotContains(t, exec.Args[4], "HOME")
	}
}

func TestMounts(t *testing.T) {
	exec := translated(t, &pb.ExecOp{Meta: &pb.Meta{}, Mounts: []*pb.Mount{
		{Dest: "/given", MountType: pb.MountType_SECRET, SecretOpt: &pb.SecretOpt{ID: "given", Uid: 1, Gid: 2, Mode: 0o400}},
		{Dest: "/absent", MountType: pb.MountType_SECRET, SecretOpt: &pb.SecretOpt{ID: "absent"}},
		{Dest: "/ours", MountType: pb.MountType_CACHE, CacheOpt: &pb.CacheOpt{ID: plan.OwnCache + "apt"}},
		{Dest: "/theirs", MountType: pb.MountType_CACHE, CacheOpt: &pb.CacheOpt{ID: "/go", Sharing: pb.CacheSharingOpt_PRIVATE}},
		{Dest: "/src", Selector: "/app/", Readonly: true},
		{Dest: pipes, Readonly: true},
	}})

	assert.Equal(t, []Mount[string]{
		{Dest: "/given", Type: pb.MountType_SECRET, ID: "given", Secret: "value", Owner: "1:2", Mode: 0o400},
		{Dest: "/ours", Type: pb.MountType_CACHE, ID: plan.OwnCache + "apt"},
		{Dest: "/theirs", Type: pb.MountType_CACHE, ID: "/go", Source: new("base"), Locked: true},
		{Dest: "/src", Source: new("base"), Selector: "app", ReadOnly: true},
		{Dest: pipes, Source: new("base")},
	}, exec.Mounts)
}
