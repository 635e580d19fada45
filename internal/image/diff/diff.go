// Package diff says what differs between two images.
package diff

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/report"
)

// Options say what counts as a difference.
type Options struct {
	Times  bool
	Layers bool     // the split into layers, and the history
	Ignore []string // globs, each with all that is beneath it
}

// Images compares two images that were scanned with sums.
func Images(ctx context.Context, a, b *image.Image, opts Options) (*report.Diff, error) {
	ignored := map[*index.Node]bool{}
	for _, glob := range opts.Ignore {
		for _, n := range slices.Concat(a.Tree().GlobHistory(glob), b.Tree().GlobHistory(glob)) {
			ignored[n] = true
		}
	}
	d := &report.Diff{Version: report.Version, A: a.Name(), B: b.Name(), Paths: []report.PathChange{}, Config: Config(a.OCI(), b.OCI(), opts)}
	pairs(a.Tree().Root(), b.Tree().Root(), func(x, y *index.Node) bool {
		if ignored[x] || ignored[y] || x.Final() == nil && y.Final() == nil {
			return false
		}
		// Whether a layer has a header for the root is a matter of form, and no runtime applies it.
		if n := cmp.Or(x, y); n.Parent() != nil {
			if change, differs := entries(n.Path, entryOf(x.Final()), entryOf(y.Final()), opts.Times); differs {
				d.Paths = append(d.Paths, change)
			}
		}
		return true
	})
	if opts.Layers {
		d.Layers = Values(layerValues(a.OCI()), layerValues(b.OCI()))
	}
	d.Folders = folders(a, b, func(c image.Content) bool { return !c.Hidden() && !covered(ignored, c.File.Node) })
	d.Equal = len(d.Paths)+len(d.Config)+len(d.Layers) == 0
	var err error
	d.Packages, err = Packages(ctx, a, b)
	return d, err
}

func covered(set map[*index.Node]bool, n *index.Node) bool {
	for len(set) > 0 && n != nil && !set[n] {
		n = n.Parent()
	}
	return set[n]
}

// pairs walks two trees in step. A node is nil where only the other tree has the path.
func pairs(a, b *index.Node, visit func(a, b *index.Node) bool) {
	if !visit(a, b) {
		return
	}
	children := map[string][2]*index.Node{}
	for side, n := range [2]*index.Node{a, b} {
		if n == nil {
			continue
		}
		for _, c := range n.Children() {
			pair := children[c.Name()]
			pair[side] = c
			children[c.Name()] = pair
		}
	}
	for _, name := range slices.Sorted(maps.Keys(children)) {
		pairs(children[name][0], children[name][1], visit)
	}
}

func entryOf(f *index.File) *index.Entry {
	if f == nil {
		return nil
	}
	return f.Entry
}

func entries(path func() string, a, b *index.Entry, times bool) (report.PathChange, bool) {
	switch {
	case a == nil:
		return report.PathChange{Path: path(), Change: "added"}, true
	case b == nil:
		return report.PathChange{Path: path(), Change: "removed"}, true
	}
	var details []report.Change
	add := func(name string, differ bool, show func(*index.Entry) string) {
		if differ {
			details = append(details, report.Change{Name: name, A: show(a), B: show(b)})
		}
	}
	x, y := a.More(), b.More()
	add("type", a.Type != b.Type, func(e *index.Entry) string { return e.Type.String() })
	if a.Type == b.Type {
		add("content", x.Sum != y.Sum, func(e *index.Entry) string { return fmt.Sprintf("%.12s (%d bytes)", e.More().Sum, e.Size) })
		add("target", x.Link != y.Link, func(e *index.Entry) string { return e.More().Link })
		add("device", x.Major != y.Major || x.Minor != y.Minor, func(e *index.Entry) string { return fmt.Sprintf("%d,%d", e.More().Major, e.More().Minor) })
		add("mode", a.Mode != b.Mode, func(e *index.Entry) string { return fmt.Sprintf("%04o", e.Mode) })
	}
	add("owner", a.UID != b.UID || a.GID != b.GID, func(e *index.Entry) string { return fmt.Sprintf("%d:%d", e.UID, e.GID) })
	add("xattrs", !maps.Equal(x.Xattrs, y.Xattrs), func(e *index.Entry) string { return strings.TrimPrefix(fmt.Sprintf("%.80q", e.More().Xattrs), "map") })
	add("time", times && a.ModTime != b.ModTime, func(e *index.Entry) string { return time.Unix(e.ModTime, 0).UTC().Format(time.RFC3339) })
	if details == nil {
		return report.PathChange{}, false
	}
	return report.PathChange{Path: path(), Change: "changed", Details: details}, true
}

// Layer compares the entries of two layers that were scanned with sums, times included.
func Layer(a, b []index.Entry) []report.PathChange {
	byPath := map[string][2]*index.Entry{}
	for side, layer := range [2][]index.Entry{a, b} {
		for i := range layer {
			pair := byPath[layer[i].Path]
			pair[side] = &layer[i]
			byPath[layer[i].Path] = pair
		}
	}
	var changes []report.PathChange
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if change, differs := entries(func() string { return path }, byPath[path][0], byPath[path][1], true); differs {
			changes = append(changes, change)
		}
	}
	return changes
}

// Values lists the names whose values differ.
func Values(a, b map[string]string) []report.Change {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	changes := []report.Change{}
	for _, name := range slices.Compact(names) {
		if a[name] != b[name] {
			changes = append(changes, report.Change{Name: name, A: redact(name, a[name]), B: redact(name, b[name])})
		}
	}
	return changes
}

// redact hides the secrets in a value. That of a variable or a label may be known for one by its key alone.
func redact(name, text string) string {
	_, key, _ := strings.Cut(name, " ")
	if value, assigned := strings.CutPrefix(text, key+"="); assigned {
		return key + "=" + secretscan.RedactValue(key, value)
	}
	return secretscan.Redact(text)
}

// Config compares what two configs say about running their images.
func Config(a, b *oci.Image, opts Options) []report.Change {
	return Values(configValues(a, opts.Times), configValues(b, opts.Times))
}

func configValues(img *oci.Image, times bool) map[string]string {
	config := img.Config.Config
	values := map[string]string{"platform": oci.FormatPlatform(img.Platform()), "author": img.Config.Author}
	for _, kv := range config.Env {
		name, _, _ := strings.Cut(kv, "=")
		values["env "+name] = kv
	}
	for name, value := range config.Labels {
		values["label "+name] = name + "=" + value
	}
	config.Env, config.Labels, config.ArgsEscaped = nil, nil, false //nolint:staticcheck // builders still write it, and only Windows reads it
	var fields map[string]json.RawMessage
	data, _ := json.Marshal(config) // it was read from JSON
	_ = json.Unmarshal(data, &fields)
	for name, value := range fields {
		values[strings.ToLower(name)] = string(value)
	}
	if times && img.Config.Created != nil {
		values["created"] = img.Config.Created.UTC().Format(time.RFC3339)
	}
	return values
}

func layerValues(img *oci.Image) map[string]string {
	values := map[string]string{}
	for i, id := range img.Config.RootFS.DiffIDs {
		values[fmt.Sprintf("layer %3d", i+1)] = id.String()
	}
	for i, h := range img.Config.History {
		values[fmt.Sprintf("history %3d", i+1)] = h.CreatedBy
	}
	return values
}

// Packages lists the packages whose versions differ.
func Packages(ctx context.Context, a, b *image.Image) ([]report.Change, error) {
	var sides [2]map[string]string
	for i, img := range [2]*image.Image{a, b} {
		packages, err := img.Packages(ctx)
		if err != nil {
			return nil, err
		}
		versions := map[string][]string{}
		for _, p := range packages {
			name := p.Name + " (" + p.Ecosystem + ")"
			versions[name] = append(versions[name], p.Version)
		}
		sides[i] = map[string]string{}
		for name, all := range versions {
			slices.Sort(all)
			sides[i][name] = strings.Join(slices.Compact(all), ", ")
		}
	}
	return Values(sides[0], sides[1]), nil
}
