package dagger

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/fileop"
	"github.com/layerproof/layerproof/internal/plan"
)

// input gives what a node reads at an index. Of a build context that is just the paths it needs, or any edit would
// run every COPY again.
func (b *build[D]) input(n *plan.Node, index int64) (*D, error) {
	in := n.Input(index)
	if in == nil {
		return new(b.runtime.Empty()), nil
	}
	d := b.results[in].dir
	if in.Folder == nil {
		return &d, nil
	}
	include, err := in.Folder.Follow(n.Reads(int(index)))
	return new(b.runtime.Filter(d, include)), err
}

func (b *build[D]) lower(n *plan.Node, attempt int) (exec Exec[D], err error) {
	if n.Op.GetExec() != nil {
		exec, err = b.lowerRun(n, fmt.Sprint(n.Salt, " ", attempt))
	} else {
		exec, err = b.lowerFiles(n, strconv.Itoa(attempt))
	}
	if len(n.Steps) > 0 {
		exec.Title = fmt.Sprintf("%s:%d %s", b.Plan.File, n.Line(), n.Steps[0].Instruction)
	}
	return exec, err
}

// lowerFiles mounts the file system instead of running in it, so the step can write anywhere, makes exactly one layer,
// and needs no emulation.
func (b *build[D]) lowerFiles(n *plan.Node, attempt string) (Exec[D], error) {
	exec := Exec[D]{Root: b.runtime.Empty(), Args: []string{helperPath, fileop.VerbMerge, attempt}, Result: fileop.Target}
	target := b.runtime.Empty()
	if parent := n.Parent(); parent != nil {
		target = b.results[parent].dir
	}
	exec.Mounts = []Mount[D]{{Dest: fileop.Target, Source: &target}}
	for i := range n.Inputs {
		if len(n.Copies(i)) == 0 && (n.Op.GetMerge() == nil || i == 0) {
			continue
		}
		source, err := b.input(n, int64(i))
		if err != nil {
			return exec, err
		}
		exec.Mounts = append(exec.Mounts, Mount[D]{Dest: fileop.Input(i), Source: source, ReadOnly: true})
	}
	if file := n.Op.GetFile(); file != nil {
		data, err := file.MarshalVT()
		exec.Args[1], exec.Stdin = fileop.VerbApply, base64.StdEncoding.EncodeToString(data)
		return exec, err
	}
	return exec, nil
}

func (b *build[D]) lowerRun(n *plan.Node, salt string) (Exec[D], error) {
	op := n.Op.GetExec()
	root, err := b.input(n, op.Mounts[0].Input)
	if err != nil {
		return Exec[D]{}, err
	}
	exec := Exec[D]{Root: *root, User: op.Meta.User, Dir: op.Meta.Cwd, Privileged: op.Security == pb.SecurityMode_INSECURE, Result: "/"}
	// The step gets the Dockerfile's environment, without the tracing variables that Dagger adds.
	step := helper.Step{Env: slices.Clone(op.Meta.Env), Salt: salt}
	inherit := func(name string) {
		if !slices.ContainsFunc(step.Env, func(kv string) bool { return strings.HasPrefix(kv, name+"=") }) {
			step.Inherit = append(step.Inherit, name)
		}
	}
	proxy := op.Meta.ProxyEnv
	if proxy == nil {
		proxy = &pb.ProxyEnv{}
	}
	fields := plan.ProxyFields(proxy)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		// Dagger sets both letter cases, from these or from the engine's own.
		inherit(name)
		inherit(strings.ToLower(name))
		if *fields[name] != "" {
			exec.Volatile = append(exec.Volatile, Variable{Name: name, Value: *fields[name]})
		}
	}
	for _, s := range op.Secretenv {
		step.Env = slices.DeleteFunc(step.Env, func(kv string) bool { return strings.HasPrefix(kv, s.Name+"=") })
		if value, ok := b.Secrets[s.ID]; ok {
			exec.SecretEnv = append(exec.SecretEnv, Variable{Name: s.Name, Value: string(value), ID: s.ID})
			inherit(s.Name)
		} else {
			step.Env = append(step.Env, s.Name+"=") // as BuildKit does for an optional secret
		}
	}
	var args []string
	if op.Network == pb.NetMode_NONE {
		// The helper needs root to leave the network, so it also switches to the step's user.
		step.User, exec.User, exec.Privileged = op.Meta.User, "", true
		if step.User == "" {
			step.User = "0"
		}
		if args, err = withoutNetwork(); err != nil {
			return exec, err
		}
	} else {
		inherit("HOME")
	}
	exec.Args = slices.Concat([]string{helperPath}, args, helper.Args(helper.VerbStep, step, op.Meta.Args...))
	for _, m := range op.Mounts[1:] {
		mount, ok, err := b.lowerMount(n, m)
		if err != nil {
			return exec, err
		}
		if ok {
			exec.Mounts = append(exec.Mounts, mount)
		}
	}
	return exec, nil
}

// lowerMount reports false for an optional secret that was not given.
func (b *build[D]) lowerMount(n *plan.Node, m *pb.Mount) (Mount[D], bool, error) {
	mount := Mount[D]{Type: m.MountType, Dest: m.Dest, Selector: strings.Trim(m.Selector, "/"), ReadOnly: m.Readonly}
	var err error
	switch m.MountType {
	case pb.MountType_TMPFS:
		mount.Size = int(m.TmpfsOpt.GetSize())
	case pb.MountType_SECRET:
		value, given := b.Secrets[m.SecretOpt.ID]
		mount.ID, mount.Secret, mount.Mode, mount.Owner = m.SecretOpt.ID, string(value), int(m.SecretOpt.Mode), fmt.Sprintf("%d:%d", m.SecretOpt.Uid, m.SecretOpt.Gid)
		return mount, given, nil
	case pb.MountType_SSH:
		mount.Owner = fmt.Sprintf("%d:%d", m.SSHOpt.Uid, m.SSHOpt.Gid)
	case pb.MountType_CACHE:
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

// cacheMount locks a private cache, which is what Dagger does with one too.
func cacheMount[D any](m *pb.Mount, seed *D) Mount[D] {
	return Mount[D]{
		Type: pb.MountType_CACHE, Dest: m.Dest, Source: seed, Selector: strings.Trim(m.Selector, "/"),
		ID: m.CacheOpt.ID, Locked: m.CacheOpt.Sharing != pb.CacheSharingOpt_SHARED,
	}
}

func isOurs(cache *pb.CacheOpt) bool { return strings.HasPrefix(cache.GetID(), plan.OwnCache) }

// openCaches lets any user write to our cache mounts. A seed would do that, but a seeded cache is a part of a folder,
// which cannot be mounted under /dev. It is done for each build, since the engine may have dropped a cache.
func (b *build[D]) openCaches(ctx context.Context) error {
	job, script := engine.Job{Title: "open cache mounts", Caches: map[string]*pb.CacheOpt{}, Stdout: io.Discard}, helper.Mounts{Do: helper.Open}
	for _, n := range b.Plan.Runs() {
		for _, m := range n.Op.GetExec().Mounts {
			if dir := "/" + path.Base(m.CacheOpt.GetID()); isOurs(m.CacheOpt) && !n.AsRoot() && job.Caches[dir] == nil {
				job.Caches[dir], script.Dirs = m.CacheOpt, append(script.Dirs, dir)
			}
		}
	}
	if job.Args = helper.Args(helper.VerbMounts, script); script.Dirs == nil {
		return nil
	}
	return b.Run(ctx, job)
}
