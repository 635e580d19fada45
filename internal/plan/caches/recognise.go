package caches

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// npm ends every failure by naming its log file, which is in the cache.
var logPointer = regexp.MustCompile(`(?m)^.*/_logs\b.*$`)

// Blames reports whether a failed step's log points at one of the mounts that the step had.
func Blames(log, root string, mounts []*Mount) bool {
	log = logPointer.ReplaceAllString(log, "")
	return slices.ContainsFunc(mounts, func(m *Mount) bool {
		t := m.tool
		switch {
		case strings.Contains(log, path.Join(root, m.Tool)+"/"), matches(t.home, log), matches(t.symptom, log):
			return true
		case t.userHome != nil:
			return t.userHome.inPlace && strings.Contains(log, "resource busy")
		}
		return t.underXDG && wholeXDG.MatchString(strings.ReplaceAll(log, ":", " "))
	})
}

// Recognise names the tool whose cache is at a path of an image, or gives "".
func Recognise(dir string) string {
	if dir == "/var/lib/apt/lists" {
		return apt.name
	}
	if strings.Contains(dir, "/.yarn/") || strings.Contains(dir, "/node_modules/") {
		return ""
	}

	for _, t := range tools {
		if t.isCache(dir) {
			return t.name
		}
	}
	return ""
}

func (t *tool) isCache(dir string) bool {
	if t.userHome != nil {
		return t.userHome.holds(dir)
	}
	at := t.home.FindStringIndex(dir)
	return at != nil && at[1] == len(dir)
}
