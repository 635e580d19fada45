package contract

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// pattern is an absolute path or glob.
type pattern string

func (p *pattern) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	// With DIR empty, /opt/${{ DIR }} would be all of /opt, and ${{ DIR }}/.npm a path that no image has.
	for name := range strings.SplitSeq(n.Text, "/") {
		if variable := emptyVariable(d, name); variable != "" && withoutVariables(name) == "" {
			d.Errorf(n.Line, "%s: %s is empty, so %q is another path than it seems; give it a value", key, variable, n.Text)
			return
		}
	}
	d.Text(key, n, func(text string) error { return p.UnmarshalText([]byte(text)) })
}

func (p *pattern) UnmarshalText(text []byte) error {
	s := string(text)
	for _, check := range []func(string) error{checkOnePath, checkVisible, checkExpanded, checkAbsolute, index.CheckGlob, checkDoubleStars} {
		if err := check(s); err != nil {
			return err
		}
	}

	*p = pattern(path.Clean("/" + s))
	return nil
}

// nextPath is a separator, and the start of another path.
var nextPath = regexp.MustCompile(`[\s,;:|，、]+(/|\*\*/)`)

// checkOnePath refuses a list that was written as one text. As one path, it would be absent from every image.
func checkOnePath(text string) error {
	var paths []string
	for line := range strings.Lines(text) {
		line = strings.TrimPrefix(strings.TrimSpace(line), "- ")
		paths = append(paths, splitPaths(strings.ReplaceAll(line, " - /", " /"))...)
	}
	if len(paths) < 2 {
		return nil
	}

	for i, p := range paths {
		if strings.ContainsAny(p, "*?[]{},") {
			paths[i] = "'" + p + "'"
		}
	}
	return fmt.Errorf("%q looks like several paths; write a list, as [%s]", text, list(paths))
}

// splitPaths does not split within braces, where a comma is a part of the glob.
func splitPaths(line string) []string {
	var paths []string
	start := 0
	for _, m := range nextPath.FindAllStringSubmatchIndex(line, -1) {
		if before := line[:m[0]]; strings.Count(before, "{") == strings.Count(before, "}") {
			paths = append(paths, line[start:m[0]])
			start = m[2]
		}
	}
	return slices.DeleteFunc(append(paths, line[start:]), func(p string) bool { return p == "" })
}

// shellVariableInPath spares names such as Outer$Inner.class and routes/$id.tsx, which real images have.
var shellVariableInPath = regexp.MustCompile(`(?:^|[/_.=-])\$\(?([A-Z_][A-Z0-9_]*)\b`)

func checkExpanded(text string) error {
	if err := checkNoShellVariable(text, bracedVariable); err != nil {
		return err
	}
	return checkNoShellVariable(text, shellVariableInPath)
}

func checkAbsolute(text string) error {
	switch {
	case path.IsAbs(text), strings.HasPrefix(text, "**"):
		return nil
	case strings.Contains(text, `\`):
		return errBackslash(text)
	}
	return fmt.Errorf("%q is not an absolute path; start it with /, or with **/ to match in any folder", text)
}

func errBackslash(text string) error {
	return fmt.Errorf(`"%s" has a backslash, which only escapes a wildcard; put / between folders, and ? for a backslash in a name`, text)
}

var (
	starsBeforeText = regexp.MustCompile(`\*\*+([^/*,}])`)
	tooManyStars    = regexp.MustCompile(`\*{3,}`)
	starsAfterText  = regexp.MustCompile(`([^/*,{\\])\*\*+`)
)

// checkDoubleStars refuses a ** that shares its component, where it would mean no more than *.
func checkDoubleStars(text string) error {
	meant := starsBeforeText.ReplaceAllString(text, "**/*$1")
	meant = starsAfterText.ReplaceAllString(meant, "$1*/**")
	meant = tooManyStars.ReplaceAllString(meant, "**")

	if meant != text {
		return fmt.Errorf("%q has a ** that does not stand alone between slashes, so it would not reach into folders; write %q", text, meant)
	}
	return nil
}

var (
	escape = regexp.MustCompile(`\\[][{}$,|'" ]`)
	braces = regexp.MustCompile(`\{.*\}`)

	// foreignSyntax is what shells and regular expressions have, and globs lack.
	foreignSyntax = regexp.MustCompile(`\||\$$|[!+@]\(|\[\[:\w+:\]\]|\{\w+\.\.\w+\}`)
	spaceInBraces = regexp.MustCompile(`\{[^}]*(,\s|\s,)|\{\s|\s\}`)
)

// checkForbiddable is for paths that must match nothing. A slip in one would pass on every image, so they are held to
// more than paths that must exist, where a slip shows by itself.
func checkForbiddable(key string, patterns []pattern) error {
	for _, p := range patterns {
		if err := checkPlausible(string(p)); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func checkPlausible(text string) error {
	plain := escape.ReplaceAllString(text, "_")
	switch {
	case strings.Contains(plain, `\`):
		return errBackslash(text)
	case foreignSyntax.MatchString(plain):
		return fmt.Errorf("%q has %q, which means nothing in a glob; globs take *, **, ?, [a-z] and {a,b}", text, foreignSyntax.FindString(plain))
	case spaceInBraces.MatchString(plain), strings.Contains(plain, "/ "), strings.Contains(plain, " /"):
		return fmt.Errorf("%q has a space at the start or end of a name; remove it", text)
	case strings.ContainsAny(braces.ReplaceAllString(plain, ""), ",;，、"):
		return fmt.Errorf(`%q looks like several paths; write a list, as [/a, /b], or ? for a comma or a semicolon in a name`, text)
	case strings.TrimRight(plain, quotationMarks) != plain:
		return fmt.Errorf("%q ends in a quotation mark; remove it", text)
	case strings.Contains(plain, " #"):
		return fmt.Errorf("%q has a comment as part of the path; move it out of the quotes", text)
	}
	return nil
}

func (p pattern) isGlob() bool { return index.IsGlob(string(p)) }

// folder is the part of the pattern before its first wildcard: all of it, if it has none.
func (p pattern) folder() string {
	folder := string(p)
	for index.IsGlob(folder) {
		folder = path.Dir(folder)
	}
	return folder
}

// covers reports whether all that the other pattern can match is sure to be at or beneath a match of p.
func (p pattern) covers(other pattern) bool {
	if p == other || p == "/**" || p == "/*" || p == "/**/*" {
		return true
	}

	// A last ** stands for what is in a folder, and not for the folder.
	if inside, ok := strings.CutSuffix(string(p), "/**"); ok && inside == string(other) {
		return false
	}
	for folder := other.folder(); folder != "/"; folder = path.Dir(folder) {
		if doublestar.MatchUnvalidated(string(p), folder) {
			return true
		}
	}
	return p == "/"
}

// checkLeavesSome refuses exceptions that leave a check nothing to look at.
func checkLeavesSome(except, paths []pattern) error {
	for _, p := range paths {
		if !slices.ContainsFunc(except, func(x pattern) bool { return x.covers(p) }) {
			return nil
		}
	}
	return errAllExcepted
}

var errAllExcepted = errors.New("`except` leaves nothing to look at, so the check would prove nothing; narrow it")

// nodeSet is some paths, each with all that is beneath it.
type nodeSet map[*index.Node]bool

// nodes gives what the patterns match in any layer.
func (e *evaluation) nodes(patterns []pattern) nodeSet {
	set := nodeSet{}
	for _, p := range patterns {
		for _, n := range e.tree.GlobHistory(string(p)) {
			set[n] = true
		}
	}
	return set
}

func (s nodeSet) covers(n *index.Node) bool {
	for ; n != nil && len(s) > 0; n = n.Parent() {
		if s[n] {
			return true
		}
	}
	return false
}
