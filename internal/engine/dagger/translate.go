package dagger

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/fileop"
	"github.com/layerproof/layerproof/internal/helper/seccomp"
	"github.com/layerproof/layerproof/internal/plan"
)

// input gives what a node reads at an index. Of a build context that is just the paths it needs, or any edit would
// run every COPY again.
func (b *build[D]) input(n *plan.Node, index int64) (*D, error) {
	in := n.Input(index)
	if in == nil {
		return new(b.engine.runtime.Empty()), nil
	}

	if in.Folder == nil {
		return new(b.results[in].dir), nil
	}

	d, err := b.narrowed[nodeInput{n, int(index)}]()
	return &d, err
}

// translate gives the run of the helper that carries out a step. Each attempt has a cache key of its own.
func (b *build[D]) translate(n *plan.Node, attempt int) (Exec[D], error) {
	if n.Op.GetExec() != nil {
		return b.translateRun(n, fmt.Sprint(n.Salt, " ", attempt))
	}
	return b.translateFiles(n, strconv.Itoa(attempt))
}

// translateFiles is for COPY, ADD and WORKDIR, and for the merge of a COPY --link. It mounts the file system instead of
// running in it, so the step can write anywhere, makes exactly one layer, and needs no emulation.
func (b *build[D]) translateFiles(n *plan.Node, attempt string) (Exec[D], error) {
	target := b.engine.runtime.Empty()
	if parent := n.Parent(); parent != nil {
		target = b.results[parent].dir
	}
	exec := Exec[D]{
		Root:   b.engine.runtime.Empty(),
		Mounts: []Mount[D]{{Dest: fileop.Target, Source: &target}},
		Result: fileop.Target,
	}

	for i := range n.Inputs {
		isMergedIn := n.Op.GetMerge() != nil && i > 0
		if len(n.Copies(i)) == 0 && !isMergedIn {
			continue
		}

		source, err := b.input(n, int64(i))
		if err != nil {
			return exec, err
		}
		exec.Mounts = append(exec.Mounts, Mount[D]{Dest: fileop.Input(i), Source: source, ReadOnly: true})
	}

	verb := fileop.VerbMerge
	if file := n.Op.GetFile(); file != nil {
		data, err := file.MarshalVT()
		if err != nil {
			return exec, err
		}
		verb = fileop.VerbApply
		exec.Stdin = base64.StdEncoding.EncodeToString(data)
	}
	exec.Args = []string{helperPath, verb, attempt}
	return exec, nil
}

func (b *build[D]) translateRun(n *plan.Node, salt string) (Exec[D], error) {
	op := n.Op.GetExec()
	root, err := b.input(n, op.Mounts[0].Input)
	if err != nil {
		return Exec[D]{}, err
	}

	env := runEnvironment{fixed: slices.Clone(op.Meta.Env)}
	env.addProxies(op.Meta.ProxyEnv)
	env.addSecrets(op.Secretenv, b.request.Secrets)

	exec := Exec[D]{
		Root:       *root,
		User:       op.Meta.User,
		Dir:        op.Meta.Cwd,
		Volatile:   env.proxies,
		SecretEnv:  env.secrets,
		Privileged: op.Security == pb.SecurityMode_INSECURE,
		Result:     "/",
		Shown:      true,
	}
	step := helper.Step{Env: env.fixed, Salt: salt}

	var confine []string
	if op.Network == pb.NetMode_NONE {
		confine, err = withoutNetwork()
		if err != nil {
			return exec, err
		}

		// The helper needs root to leave the network, so it also switches to the step's user.
		exec.Privileged = true
		exec.User = ""
		step.User = cmp.Or(op.Meta.User, "0")
	} else {
		env.inherit("HOME") // the container runtime sets it for the user
	}
	step.Inherit = env.inherited
	exec.Args = slices.Concat([]string{helperPath}, confine, helper.Args(helper.VerbStep, step, op.Meta.Args...))

	for _, m := range op.Mounts[1:] {
		mount, wanted, err := b.translateMount(n, m)
		if err != nil {
			return exec, err
		}
		if wanted {
			exec.Mounts = append(exec.Mounts, mount)
		}
	}
	return exec, nil
}

// withoutNetwork gives the helper's arguments that take the network from a step, which must start privileged.
func withoutNetwork() ([]string, error) {
	filter, err := seccomp.Compile(runtime.GOARCH, helper.DefaultCapabilities) // a module runs on its engine's processor
	if err != nil {
		return nil, err
	}
	return helper.Args(helper.VerbConfine, helper.Offline{Filter: filter}), nil
}

// translateMount reports false for an optional secret that was not given.
func (b *build[D]) translateMount(n *plan.Node, m *pb.Mount) (mount Mount[D], wanted bool, err error) {
	mount = Mount[D]{Type: m.MountType, Dest: m.Dest, Selector: strings.Trim(m.Selector, "/"), ReadOnly: m.Readonly}

	switch m.MountType {
	case pb.MountType_TMPFS:
		mount.Size = int(m.TmpfsOpt.GetSize())

	case pb.MountType_SECRET:
		value, given := b.request.Secrets[m.SecretOpt.ID]
		mount.ID = m.SecretOpt.ID
		mount.Secret = string(value)
		mount.Mode = int(m.SecretOpt.Mode)
		mount.Owner = fmt.Sprintf("%d:%d", m.SecretOpt.Uid, m.SecretOpt.Gid)
		return mount, given, nil

	case pb.MountType_SSH:
		mount.Owner = fmt.Sprintf("%d:%d", m.SSHOpt.Uid, m.SSHOpt.Gid)

	case pb.MountType_CACHE:
		// Our own caches go without their seed, for which openCaches makes up.
		var seed *D
		if n.Input(m.Input) != nil && !isOurs(m.CacheOpt) {
			seed, err = b.input(n, m.Input)
		}
		mount = cacheMount(m, seed)

	case pb.MountType_BIND:
		mount.Source, err = b.input(n, m.Input)
		// A script that is a here-document is mounted over the folder in which our own mounts need their places.
		mount.ReadOnly = m.Readonly && m.Dest != pipes
	}
	return mount, true, err
}
