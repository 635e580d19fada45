package seal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/grouping"
	"github.com/layerproof/layerproof/internal/image/index"
)

// part is the files of a grouping.Part.
type part struct {
	items []*item // in path order
	// id is the same in a later release if the part has the same paths and sizes. It is kept in the image's notes.
	id string
	// label is what the unit is called in words.
	label string
}

// unitKey tells the units apart. It has a package or a step, or neither for the volatile files.
type unitKey struct {
	owner *image.Package
	step  image.Step
}

// sortIntoParts gives each item to its package, or else to its step, and divides the large ones of those.
func (r *regrouper) sortIntoParts(ctx context.Context, items []*item) (steady, volatile grouping.Group, err error) {
	owners, err := r.img.OwnersAbove(ctx, r.opts.Keep)
	if err != nil {
		return nil, nil, err
	}

	var keys []unitKey
	var changing []*item
	byUnit := map[unitKey][]*item{}

	for _, it := range items {
		key := unitKey{owner: ownerOf(owners, it)}
		if key.owner == nil && isVolatile(it) {
			changing = append(changing, it)
			continue
		}
		if key.owner == nil {
			key.step = r.img.StepAt(it.written)
		}

		if byUnit[key] == nil {
			keys = append(keys, key)
		}
		byUnit[key] = append(byUnit[key], it)
	}

	r.parts = map[*grouping.Part]*part{}
	for _, key := range keys {
		unit, label := r.describe(key.owner, byUnit[key])
		steady = append(steady, r.addParts(unit, label, byUnit[key])...)
	}
	if len(changing) > 0 {
		volatile = r.addParts(&grouping.Unit{Name: "volatile"}, "logs and package databases", changing)
	}
	return steady, volatile, nil
}

// ownerOf asks under each name, since uv and pnpm install by hard links to a store of their own.
func ownerOf(owners image.Owners, it *item) *image.Package {
	for _, n := range it.nodes() {
		if p := owners.Of(n); p != nil && !it.whiteout {
			return p
		}
	}
	return nil
}

var (
	volatileFolders = []string{
		"/var/log/", "/var/cache/ldconfig/", "/var/cache/debconf/", "/var/cache/fontconfig/", "/var/cache/man/",
		"/var/lib/dpkg/", "/lib/apk/db/", "/usr/lib/apk/db/", "/tmp/node-compile-cache/",
	}
	volatileFiles = []string{
		"/etc/ld.so.cache", "/etc/machine-id", "/var/lib/dbus/machine-id", "/etc/shadow", "/etc/shadow-",
		"/etc/apk/world", "/var/lib/apt/extended_states",
	}
	volatileNames = []string{".package-lock.json", ".modules.yaml", ".yarn-integrity", "_update-notifier-last-checked"}
)

// isVolatile knows the small files that differ in every build, or whenever any package does.
func isVolatile(it *item) bool {
	const largest = 1 << 20

	if it.size() > largest || it.whiteout {
		return false
	}
	if slices.ContainsFunc(volatileFolders, func(dir string) bool { return strings.HasPrefix(it.path, dir) }) {
		return true
	}
	return slices.Contains(volatileFiles, it.path) || slices.Contains(volatileNames, it.node.Name()) || path.Ext(it.path) == ".log"
}

// describe gives the unit of some items, and its name in words. The owner is nil for those of a step.
func (r *regrouper) describe(owner *image.Package, items []*item) (*grouping.Unit, string) {
	largest := slices.MaxFunc(items, func(a, b *item) int { return cmp.Compare(a.size(), b.size()) })
	step := r.img.StepAt(largest.written)

	// A step's line and text change more often than the place that it writes to.
	if owner == nil {
		return &grouping.Unit{Name: items[0].path, Step: step.Entry}, largest.path
	}

	label := owner.Ecosystem + " " + owner.Name
	return &grouping.Unit{
		Name:      label + " " + placeOf(owner),
		Family:    owner.Ecosystem + " " + familyOf(owner.Name),
		Step:      step.Entry,
		Requested: slices.Contains(strings.FieldsFunc(step.Origin.Instruction, endsName), strings.TrimPrefix(owner.Name, "@")),
	}, label
}

// placeOf tells two copies of a package apart, without their versions.
func placeOf(p *image.Package) string { return path.Dir(p.Record.Node.Parent().Path()) }

// familyOf gives @aws-sdk for @aws-sdk/core, and langchain for langchain-core.
func familyOf(name string) string {
	ends := "-_."
	if strings.HasPrefix(name, "@") {
		ends = "/"
	}

	if end := strings.IndexAny(name, ends); end > 0 {
		name = name[:end]
	}
	return strings.ToLower(name)
}

// endsName is true for what stands round a package's name in a command.
func endsName(r rune) bool { return strings.ContainsRune(" \t\"'\\@=<>~[", r) }

// addParts makes the parts of a unit.
func (r *regrouper) addParts(unit *grouping.Unit, label string, items []*item) grouping.Group {
	heads := partHeads(items)

	var parts grouping.Group
	byHead := map[*index.Node]*grouping.Part{}
	for _, it := range items {
		head := it.node
		for !heads[head] && head.Parent() != nil {
			head = head.Parent()
		}

		p := byHead[head]
		if p == nil {
			p = &grouping.Part{Unit: unit, Name: head.Path()}
			byHead[head] = p
			parts = append(parts, p)
			r.parts[p] = &part{label: label}
		}
		p.Weight += it.weight()
		r.parts[p].items = append(r.parts[p].items, it)
	}

	for _, p := range parts {
		r.parts[p].id = partID(r.parts[p].items)
	}
	return parts
}

// partHeads finds the files and folders that are heavy enough to be a part, without the parts beneath them. The rule
// looks at nothing but the unit, so that one which has not changed has the parts that it had.
func partHeads(items []*item) map[*index.Node]bool {
	const partWeight = 1 << 20

	weights := map[*index.Node]int64{}
	folders := map[*index.Node]bool{}
	nodes := make([]*index.Node, len(items))
	for i, it := range items {
		nodes[i] = it.node
		weights[it.node] = it.weight()
		addParents(folders, it.node)
	}

	// A folder hears from all that is in it before it is weighed.
	deepestFirst := func(a, b *index.Node) int { return depth(b) - depth(a) }
	nodes = append(nodes, slices.SortedFunc(maps.Keys(folders), deepestFirst)...)

	heads := map[*index.Node]bool{}
	for _, n := range nodes {
		if weights[n] >= partWeight {
			heads[n] = true
		} else {
			weights[n.Parent()] += weights[n]
		}
	}
	return heads
}

func depth(n *index.Node) int {
	count := 0
	for ; n.Parent() != nil; n = n.Parent() {
		count++
	}
	return count
}

func partID(items []*item) string {
	const idBytes = 6

	hash := sha256.New()
	for _, it := range items {
		fmt.Fprintf(hash, "%s\x00%d\x00", it.path, it.size())
	}
	return hex.EncodeToString(hash.Sum(nil)[:idBytes])
}
