package index

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/layerproof/layerproof/internal/limits"
)

// IsGlob reports whether a pattern can match anything but its own text.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, `*?[{\`) }

var quoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// Quote gives the glob that matches just this path.
func Quote(p string) string { return quoter.Replace(p) }

// CheckGlob refuses a pattern that is malformed, or that would take too long to match.
func CheckGlob(pattern string) error {
	if len(pattern) > limits.PathLength {
		return fmt.Errorf("%.60q… is longer than the limit of %d bytes", pattern, limits.PathLength)
	}
	if !doublestar.ValidatePattern(pattern) {
		return fmt.Errorf(`%q is not a valid glob; put a \ before a literal [ or {`, pattern)
	}

	spellings := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		spellings *= strings.Count(group, ",") + 1
		if spellings > limits.GlobSpellings {
			return fmt.Errorf("%.60q… has more than the limit of %d combinations of { }; split it", pattern, limits.GlobSpellings)
		}
	}
	return nil
}

// Glob lists the files of the final view that match, in path order. Symlinks are followed on the way to a match, except
// by "**", and a match itself is not followed.
func (t *Tree) Glob(pattern string) []*File {
	var files []*File
	for _, n := range t.match(pattern, t.Top(), t.Top()) {
		if f := n.Final(); f != nil {
			files = append(files, f)
		}
	}
	return files
}

// GlobHistory lists the paths that match in any layer, in path order.
func (t *Tree) GlobHistory(pattern string) []*Node { return t.match(pattern, 0, t.Top()) }

// match lists the nodes that match, following the symlinks that are visible at any layer from first to last.
func (t *Tree) match(pattern string, first, last int) []*Node {
	m := matcher{tree: t, first: first, last: last, seen: map[state]bool{}}
	for _, p := range ExpandBraces(pattern) {
		m.parts = strings.FieldsFunc(path.Clean("/"+p), func(r rune) bool { return r == '/' })
		clear(m.seen)
		m.descend(t.root, 0)
	}

	paths := make(map[*Node]string, len(m.found))
	for _, n := range m.found {
		paths[n] = n.Path()
	}
	slices.SortFunc(m.found, func(a, b *Node) int { return strings.Compare(paths[a], paths[b]) })
	return slices.Compact(m.found)
}

// state is a folder, and the part of the pattern that its children are held to.
type state struct {
	node *Node
	part int
}

// matcher walks the tree and the pattern together, so that it visits only the folders that can hold a match.
type matcher struct {
	tree        *Tree
	first, last int            // the layers whose views count
	parts       []string       // of the pattern, between its slashes
	seen        map[state]bool // ends the loops that symlinks can make
	found       []*Node
}

// descend matches what is beneath n against the pattern's parts from i on.
func (m *matcher) descend(n *Node, i int) {
	if i == len(m.parts) {
		m.found = append(m.found, n)
		return
	}

	here := state{node: n, part: i}
	if len(n.children) == 0 || m.seen[here] {
		return
	}
	m.seen[here] = true

	switch part := m.parts[i]; {
	case part == "**":
		m.descendAnyDepth(n, i)
	case !IsGlob(part):
		if c := n.children[part]; c != nil {
			m.enter(c, i+1)
		}
	default:
		for name, c := range n.children {
			if name == part || doublestar.MatchUnvalidated(part, name) {
				m.enter(c, i+1)
			}
		}
	}
}

// descendAnyDepth matches the "**" at i. As the last part, it matches all that is inside a folder, but not the folder.
func (m *matcher) descendAnyDepth(n *Node, i int) {
	isLast := i+1 == len(m.parts)
	if !isLast {
		m.descend(n, i+1)
	}

	for _, c := range n.children {
		if isLast {
			m.found = append(m.found, c)
		}
		m.descend(c, i)
	}
}

// enter goes on beneath n, and beneath whatever n has linked to in any layer.
func (m *matcher) enter(n *Node, i int) {
	m.descend(n, i)
	if i == len(m.parts) {
		return
	}

	for f := n.last; f != nil; f = f.Previous {
		if f.Type != Symlink {
			continue
		}

		// The same symlink can lead elsewhere at each layer in which it is visible.
		first := max(int(f.Layer), m.first)
		last := min(int(f.HiddenBy)-1, m.last)
		for layer := first; layer <= last; layer++ {
			if target, err := m.tree.Resolve(n.Path(), layer, true, nil); err == nil {
				m.descend(target.Node, i)
			}
		}
	}
}

// ExpandBraces spells out the alternatives that hold a slash, which cannot be matched a name at a time. So /{a/b,c}
// gives /a/b and /c, while /{a,b} stays as it is.
func ExpandBraces(pattern string) []string {
	depth := 0
	open := 0 // where the outermost brace is
	var commas []int

	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			depth++
			if depth == 1 {
				open = i
				commas = nil
			}
		case c == ',' && depth == 1:
			commas = append(commas, i)
		case c == '}' && depth > 0:
			depth--
			if depth == 0 && strings.Contains(pattern[open:i], "/") {
				return expandGroup(pattern, open, commas, i)
			}
		}
	}
	return []string{pattern}
}

// expandGroup gives the patterns for each alternative of one group, from the offsets of its braces and commas.
func expandGroup(pattern string, open int, commas []int, end int) []string {
	before, after := pattern[:open], pattern[end+1:]

	var all []string
	from := open
	for _, to := range append(commas, end) {
		all = append(all, ExpandBraces(before+pattern[from+1:to]+after)...)
		from = to
	}
	return all
}
