package why

import (
	"path"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"

	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

const (
	// listedFiles is how many files a reason lists, and namedFiles how many of those its text has.
	listedFiles = 10
	namedFiles  = 3
)

// The ways in which a file differs.
const (
	fileChanged   = "changed"
	fileMode      = "mode"
	fileAdded     = "added"
	fileRemoved   = "removed"
	fileIgnored   = "ignored"
	fileUnignored = "unignored"
)

var fileVerbs = map[string]string{
	fileChanged:   "changed",
	fileMode:      "changed mode",
	fileAdded:     "was added",
	fileRemoved:   "was removed",
	fileIgnored:   "is now ignored",
	fileUnignored: "is no longer ignored",
}

// changeOfFiles compares what the step reads. With onlyShared, it passes over the files that one of the runs lacks.
func (s *step) changeOfFiles(earlier *Record, onlyShared bool) []change {
	if s.now.Files == s.before.Files {
		return nil
	}

	ways := compareFiles(earlier.list(s.before.Files), s.build.record.list(s.now.Files), onlyShared)
	if len(ways) == 0 {
		return nil
	}
	markIgnored(ways, earlier.Ignored, s.build.record.Ignored)

	// An edit of the sources says more than what git or a logger wrote beside it, so it comes first.
	var paths, noise []string
	for _, name := range sortedKeys(ways) {
		if noisePattern(name) == "" {
			paths = append(paths, name)
		} else {
			noise = append(noise, name)
		}
	}
	paths = append(paths, noise...)

	c := change{Reason: report.Reason{Kind: report.ReasonFiles, More: max(0, len(paths)-listedFiles)}, subjects: paths}
	for _, name := range paths[:len(paths)-c.More] {
		c.Files = append(c.Files, report.FileChange{Path: name, Change: ways[name]})
	}
	c.Text = describeFiles(c.Files, len(paths))
	return []change{c}
}

// compareFiles gives the way in which each file differs. A folder that came or went with its files is left out.
func compareFiles(before, now map[string]entry, onlyShared bool) map[string]string {
	ways := map[string]string{}
	for name, file := range now {
		old, existed := before[name]
		switch {
		case existed && old.hash != file.hash:
			ways[name] = fileChanged
		case existed && old != file:
			ways[name] = fileMode
		case !existed && !onlyShared:
			ways[name] = fileAdded
		}
	}
	for name := range before {
		if _, exists := now[name]; !exists && !onlyShared {
			ways[name] = fileRemoved
		}
	}

	for _, name := range sortedKeys(ways) {
		if folder := path.Dir(name); ways[folder] == fileAdded || ways[folder] == fileRemoved {
			delete(ways, folder)
		}
	}
	return ways
}

// markIgnored tells the files that came or went by an edit of the ignore file from those that really did.
func markIgnored(ways map[string]string, patternsBefore, patternsNow []string) {
	before, errBefore := patternmatcher.New(patternsBefore)
	now, errNow := patternmatcher.New(patternsNow)
	if slices.Equal(patternsBefore, patternsNow) || errBefore != nil || errNow != nil {
		return
	}

	for name, way := range ways {
		wasIgnored, _ := before.MatchesOrParentMatches(name)
		isIgnored, _ := now.MatchesOrParentMatches(name)
		switch {
		case way == fileRemoved && isIgnored && !wasIgnored:
			ways[name] = fileIgnored
		case way == fileAdded && wasIgnored && !isIgnored:
			ways[name] = fileUnignored
		}
	}
}

// describeFiles gives "a.txt changed, b.txt was added, c.txt changed mode, and 5 more files".
func describeFiles(files []report.FileChange, total int) string {
	var parts []string
	for _, file := range files[:min(len(files), namedFiles)] {
		parts = append(parts, file.Path+" "+fileVerbs[file.Change])
	}
	if total > namedFiles {
		parts = append(parts, "and "+units.Count(total-namedFiles, "more file"))
	}
	return strings.Join(parts, ", ")
}
