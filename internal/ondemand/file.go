package ondemand

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxLinks is how many symlinks Linux follows in one path.
const maxLinks = 40

// usualNames are fetched together when one of them is asked for in a folder, since each request takes longer than a few
// small files do. The last one is for a project file whose name has a slip in it, which must be seen to be refused.
var usualNames = []string{
	"*.yaml", "*.yml", "*[Dd]ockerfile*", "*.dockerignore", "layerproof.lock", "images",
	"*[Ll][Aa][Yy][Ee][Rr]*.[Yy]*",
}

// resolve fetches each name on the way to a path, and gives that without symlinks. It gives "" if there is no such file.
func (m *mirror) resolve(target string) (string, error) {
	current := m.root
	rest := strings.Split(m.name(filepath.Clean(target)), "/")

	for links := 0; len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		if !isFolder(current) {
			return "", nil
		}
		if name == ".." && current == m.root {
			return "", m.leadsOutside(target)
		}

		if err := m.fetchEntry(current, name); err != nil {
			return "", err
		}

		next := filepath.Join(current, name)
		link, err := os.Readlink(next)
		switch {
		case err != nil:
			current = next
		case filepath.IsAbs(link):
			return "", m.leadsOutside(target)
		case links == maxLinks:
			return "", nil
		default:
			links++
			rest = append(strings.Split(link, "/"), rest...)
		}
	}
	return current, nil
}

func (m *mirror) leadsOutside(link string) error {
	return fmt.Errorf("%s is behind a symlink: %w", m.name(link), errOutside)
}

// fetchEntry fetches one name of a folder, and nothing beneath it.
func (m *mirror) fetchEntry(dir, name string) error {
	if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
		return nil
	}

	include := usualNames
	if !isUsual(name) {
		include = []string{patternFor(name)}
	}
	return m.fetch(dir, Filter{Include: include, Exclude: []string{belowDepth(1)}})
}

func isUsual(name string) bool {
	return slices.ContainsFunc(usualNames, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // the patterns are sound
		return matches
	})
}

// patternFor puts a wildcard for each character that could mean something in a pattern. A file too many does no harm.
func patternFor(name string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r == utf8.RuneError || strings.ContainsRune(`\*[]!^`, r) {
			return '?'
		}
		return r
	}, name)
}

// belowDepth gives a pattern for all that is more than some levels down.
func belowDepth(levels int) string { return strings.Repeat("*/", levels) + "*" }
