package contract

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// container has the settings that hold for a whole probe.
type container struct {
	Network  string          `yaml:"network" enum:"default none" doc:"none leaves only loopback. It is the default for a scenario."`
	ReadOnly bool            `yaml:"read_only" doc:"true makes the root file system read-only. The image's volumes stay writable."`
	Init     bool            `yaml:"init" doc:"true makes process 1 an init that passes on signals and reaps orphans, as docker run --init does."`
	Tmpfs    []tmpfsMount    `yaml:"tmpfs" doc:"Empty folders in memory, each a path, or {path, size, mode, uid, gid, exec}."`
	Files    map[string]file `yaml:"files" doc:"Files to bring in, by path: each a text, or {content or from, mode, owner}. from may name a folder."`
}

// probe makes each kind that embeds container a probeKind.
func (*container) probe() {}

func (c *container) validate() error {
	var inMemory []string
	for _, t := range c.Tmpfs {
		if slices.Contains(inMemory, string(t.spec.Path)) {
			return fmt.Errorf("tmpfs: %s is listed twice; remove one", t.spec.Path)
		}
		inMemory = append(inMemory, string(t.spec.Path))
	}
	inMemory = append(inMemory, "/dev/shm") // which every container has

	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		if !path.IsAbs(name) {
			return fmt.Errorf("files: %q is not an absolute path", name)
		}
		holds := func(folder string) bool { return strings.HasPrefix(path.Clean(name), folder+"/") }
		if c.ReadOnly && !slices.ContainsFunc(inMemory, holds) {
			return fmt.Errorf("files: %s cannot be written to a read-only root; put it under /dev/shm, or under a `tmpfs`", name)
		}
	}
	return nil
}

// confinement gives the probe's network and mounts.
func (c *container) confinement(e *evaluation) helper.Confinement {
	confinement := helper.Confinement{NoNetwork: c.Network == "none", ReadOnlyRoot: c.ReadOnly}
	for _, t := range c.Tmpfs {
		confinement.Tmpfs = append(confinement.Tmpfs, t.spec.mount(e.tree))
	}
	slices.SortFunc(confinement.Tmpfs, func(a, b helper.Tmpfs) int { return strings.Compare(a.Path, b.Path) })

	for _, name := range slices.Sorted(maps.Keys(e.Image.OCI().Config.Config.Volumes)) {
		volume := helper.Volume{Path: path.Join("/", name)}
		if f, err := e.tree.Stat(volume.Path); err == nil {
			volume.Path = f.Node.Path()
			volume.InImage = true
		}

		// As with Docker, a tmpfs takes the place of a volume.
		if !slices.ContainsFunc(confinement.Tmpfs, func(t helper.Tmpfs) bool { return t.Path == volume.Path }) {
			confinement.Volumes = append(confinement.Volumes, volume)
		}
	}
	return confinement
}

// imitation is the evidence of a probe for which the engine did not let the helper make a container of its own. It says
// how that differs from `docker run`.
func (c *container) imitation() string {
	text := "without security.insecure the helper was process 1"
	if !c.Init {
		text += ", and dropped unhandled signals"
	}
	if c.Tmpfs != nil {
		text += "; tmpfs had the engine's size and exec settings"
	}
	return text
}

type tmpfsSpec struct {
	Path mountPoint `yaml:"path,required" doc:"Where it is mounted."`
	Size byteCount  `yaml:"size" doc:"The default is half of the memory."`
	Mode *mode      `yaml:"mode" doc:"The default is that of the image's folder, or else 1777."`
	UID  int        `yaml:"uid" doc:"Its owner. The default is 0."`
	GID  int        `yaml:"gid" doc:"Its group. The default is 0."`
	Exec bool       `yaml:"exec" doc:"true lets programs run from it, which Docker does not by default."`
}

func (t *tmpfsSpec) Validate() error {
	if t.UID < 0 || t.GID < 0 {
		return fmt.Errorf("tmpfs: %d:%d is not an owner", t.UID, t.GID)
	}
	return nil
}

func (t tmpfsSpec) mount(tree *index.Tree) helper.Tmpfs {
	m := helper.Tmpfs{Path: string(t.Path), Size: int64(t.Size), Mode: 0o1777, UID: t.UID, GID: t.GID, Exec: t.Exec}
	if covered, err := tree.Stat(m.Path); err == nil {
		m.Mode = uint32(covered.Mode)
	}
	if t.Mode != nil {
		m.Mode = uint32(*t.Mode)
	}
	return m
}

// tmpfsMount is a tmpfsSpec, or just its path.
type tmpfsMount struct{ spec tmpfsSpec }

func (t *tmpfsMount) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n.Kind == yamlfile.Map && !isReference(n) {
		d.Decode(key, n, &t.spec)
		return
	}
	d.Decode(key, n, &t.spec.Path)
}

func (*tmpfsMount) Schema() yamlfile.Schema {
	return yamlfile.OneOf(yamlfile.AnyScalar(), yamlfile.SchemaOf(tmpfsSpec{}))
}

// mountPoint is one absolute folder.
type mountPoint string

func (m *mountPoint) UnmarshalText(text []byte) error {
	name := string(text)
	*m = mountPoint(path.Clean(name))

	if folder, _, hasOptions := strings.Cut(name, ":"); hasOptions {
		return fmt.Errorf("%q has options as Docker writes them; write them as keys, such as {path: %s, size: 64MB, exec: true}", name, folder)
	}
	if err := checkName(name); err != nil {
		return err
	}
	if !path.IsAbs(name) || index.IsGlob(name) {
		return fmt.Errorf("%q is not an absolute path like /tmp", name)
	}

	top, _, _ := strings.Cut(string(*m)[1:], "/")
	if top == "" || top == "proc" || top == "sys" || top == "dev" && *m != "/dev/shm" {
		return fmt.Errorf("%s is the container runtime's own; choose another folder", *m)
	}
	return nil
}
