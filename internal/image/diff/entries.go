package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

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
		pair := byPath[path]
		if change, differs := compareEntries(pair[0], pair[1], true); differs {
			change.Path = path
			changes = append(changes, change)
		}
	}
	return changes
}

// compareEntries takes nil for a side that lacks the path. It leaves the path itself for its caller to fill in, since
// a tree's paths take time to spell out and most entries do not differ.
func compareEntries(a, b *index.Entry, times bool) (change report.PathChange, differs bool) {
	switch {
	case a == nil:
		return report.PathChange{Change: "added"}, true
	case b == nil:
		return report.PathChange{Change: "removed"}, true
	}

	var details []report.Change
	add := func(name string, differ bool, show func(*index.Entry) string) {
		if differ {
			details = append(details, report.Change{Name: name, A: show(a), B: show(b)})
		}
	}

	x, y := a.More(), b.More()
	add("type", a.Type != b.Type, showType)
	if a.Type == b.Type {
		add("content", x.Sum != y.Sum, showContent)
		add("target", x.Link != y.Link, showTarget)
		add("device", x.Major != y.Major || x.Minor != y.Minor, showDevice)
		add("mode", a.Mode != b.Mode, showMode)
	}
	add("owner", a.UID != b.UID || a.GID != b.GID, showOwner)
	add("xattrs", !maps.Equal(x.Xattrs, y.Xattrs), showXattrs)
	add("time", times && a.ModTime != b.ModTime, showTime)

	return report.PathChange{Change: "changed", Details: details}, details != nil
}

func showType(e *index.Entry) string    { return e.Type.String() }
func showContent(e *index.Entry) string { return fmt.Sprintf("%.12s (%d bytes)", e.More().Sum, e.Size) }
func showTarget(e *index.Entry) string  { return e.More().Link }
func showDevice(e *index.Entry) string  { return fmt.Sprintf("%d,%d", e.More().Major, e.More().Minor) }
func showMode(e *index.Entry) string    { return fmt.Sprintf("%04o", e.Mode) }
func showOwner(e *index.Entry) string   { return fmt.Sprintf("%d:%d", e.UID, e.GID) }
func showTime(e *index.Entry) string    { return time.Unix(e.ModTime, 0).UTC().Format(time.RFC3339) }

func showXattrs(e *index.Entry) string {
	return strings.TrimPrefix(fmt.Sprintf("%.80q", e.More().Xattrs), "map")
}
