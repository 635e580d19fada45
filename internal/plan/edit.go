package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"
)

// Runs lists the nodes that run a command, each after its inputs.
func (p *Plan) Runs() []*Node {
	return slices.DeleteFunc(p.Nodes(), func(n *Node) bool { return n.Op.GetExec() == nil })
}

// Env gives the value that a RUN has for a variable, in either letter case.
func (n *Node) Env(name string) (string, bool) {
	for _, kv := range n.Op.GetExec().GetMeta().GetEnv() {
		if key, value, _ := strings.Cut(kv, "="); strings.EqualFold(key, name) {
			return value, true
		}
	}
	return "", false
}

// AsRoot reports whether a RUN is sure to run as root.
func (n *Node) AsRoot() bool {
	name, _, _ := strings.Cut(n.Op.GetExec().GetMeta().GetUser(), ":")
	return name == "" || name == "0" || name == "root"
}

// SetEnv gives a RUN a variable, unless the Dockerfile has. The image's config and history do not get it.
func (n *Node) SetEnv(name, value string) {
	if _, set := n.Env(name); !set {
		meta := n.Op.GetExec().Meta
		meta.Env = append(meta.Env, name+"="+value)
	}
}

// Mount adds a mount of source to a RUN.
func (n *Node) Mount(source *Node, m *pb.Mount) {
	m.Input = int64(len(n.Inputs))
	m.Output = int64(pb.SkipOutput)
	n.Inputs = append(n.Inputs, source)

	exec := n.Op.GetExec()
	exec.Mounts = append(exec.Mounts, m)
}

// MountFile gives a RUN a read-only file, in a folder that holds nothing else. Under /dev, Dagger mounts only whole folders.
func (n *Node) MountFile(dest string, content []byte) {
	n.Mount(folderWithFile(path.Base(dest), content), &pb.Mount{Dest: path.Dir(dest), Readonly: true})
}

// folderWithFile makes a file system that holds one read-only file.
func folderWithFile(name string, content []byte) *Node {
	file := &pb.FileActionMkFile{Path: "/" + name, Mode: 0o444, Data: content, Timestamp: -1}
	return fileNode(&pb.FileAction{Input: int64(pb.Empty), Action: &pb.FileAction_Mkfile{Mkfile: file}})
}

// ConfigureApt gives apt settings for one RUN. Apt takes a single extra file, so all of ours go into it.
func (n *Node) ConfigureApt(root, settings string) {
	dest := path.Join(root, "apt-settings/apt.conf")
	for _, m := range n.Op.GetExec().Mounts {
		if m.Dest == path.Dir(dest) {
			file := n.Input(m.Input).Op.GetFile().Actions[0].GetMkfile()
			file.Data = append(file.Data, settings...)
			return
		}
	}

	n.MountFile(dest, []byte(settings))
	n.SetEnv("APT_CONFIG", dest)
}

// OwnCache starts the id of each cache mount that Layerproof adds.
const OwnCache = "layerproof/"

// CacheSeed gives what a cache mount of ours starts as, and its selector: a folder that any user can write to. A
// mount's owner can be given only by number, and a USER may be a name.
func CacheSeed() (*Node, string) {
	const name = "/cache"
	dir := &pb.FileActionMkDir{Path: name, Mode: 0o777, Timestamp: -1}
	return fileNode(&pb.FileAction{Input: int64(pb.Empty), Action: &pb.FileAction_Mkdir{Mkdir: dir}}), name
}

// MountCache gives a RUN a cache mount.
func (n *Node) MountCache(dest string, cache *pb.CacheOpt) {
	seed, selector := CacheSeed()
	n.Mount(seed, &pb.Mount{Dest: dest, Selector: selector, MountType: pb.MountType_CACHE, CacheOpt: cache.CloneVT()})
}

// Caches lists the cache mounts of every RUN.
func (p *Plan) Caches() []*pb.CacheOpt {
	var all []*pb.CacheOpt
	for _, n := range p.Runs() {
		for _, m := range n.Op.GetExec().Mounts {
			if m.CacheOpt != nil {
				all = append(all, m.CacheOpt)
			}
		}
	}
	return all
}
