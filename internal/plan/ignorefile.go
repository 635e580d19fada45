package plan

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
)

// readIgnoreFile gives the patterns of the first of the files that exists, exactly as Docker reads them. Where that
// is plainly not what their author meant, it gives an error, since the files that were to stay out would ship.
func readIgnoreFile(dir contextDir, candidates []string) ([]string, error) {
	for _, file := range candidates {
		dir.source.File(file)
		data, err := limits.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, problem.At(file, 0, "cannot be used: %v", problem.Cause(err))
		}
		return parseIgnoreFile(dir, file, data)
	}
	return nil, nil
}

func parseIgnoreFile(dir contextDir, file string, data []byte) ([]string, error) {
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, problem.At(file, 0, "is UTF-16 or binary, so its patterns would match nothing; save it as UTF-8")
	}

	data, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, problem.At(file, 0, "cannot be used: %v", err)
	}

	lines := strings.Split(string(data), "\n")
	var problems problem.List
	for i, line := range lines {
		if err := checkIgnoreLine(dir, line); err != nil {
			problems.Add(problem.At(file, i+1, "%v", err))
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}

	patterns, err := ignorefile.ReadAll(bytes.NewReader(data))
	if err != nil {
		return nil, problem.At(file, 0, "cannot be used: %v", err)
	}
	matcher, err := patternmatcher.New(patterns)
	if err != nil {
		return nil, problem.At(file, 0, "cannot be used: %v", err)
	}

	for i, line := range lines {
		if name, missed := missedName(dir, line, matcher); missed {
			problems.Add(problem.At(file, i+1, "%s is not left out, since quotes and a # count as part of a pattern; write %s alone on the line", name, name))
		}
	}
	return patterns, problems.Err()
}

func checkIgnoreLine(dir contextDir, line string) error {
	pattern := strings.TrimSpace(line)
	if strings.Contains(pattern, "\r") {
		return errors.New("lines end in CR alone, so they are read as one line; save the file with LF or CRLF line ends")
	}
	if strings.HasPrefix(line, "#") {
		return nil
	}

	if !utf8.ValidString(pattern) {
		return fmt.Errorf("%q is not UTF-8, so it would not match its file; save the file as UTF-8", pattern)
	}

	// Some scripts spell words with a joiner, so only the marks that no name has on purpose are refused.
	if strings.ContainsAny(pattern, "\ufeff\u200b\u200e\u200f\u2060") {
		return fmt.Errorf("%+q has an invisible character, so it would not match its file; type the line again", pattern)
	}

	if hasWindowsSeparator(dir, strings.TrimPrefix(pattern, "!")) {
		meant := strings.ReplaceAll(pattern, `\`, "/")
		return fmt.Errorf(`in %s, the \ escapes the next character and does not separate folders; write %s`, pattern, meant)
	}
	return nil
}

// hasWindowsSeparator tells a backslash that stands for a slash from one that escapes a wildcard, as in `\[id\].js`.
func hasWindowsSeparator(dir contextDir, pattern string) bool {
	for i := 0; i < len(pattern); i++ {
		if pattern[i] != '\\' {
			continue
		}

		before, after := pattern[:i], pattern[i+1:]
		next, _ := utf8.DecodeRuneInString(after)
		if after == "" || unicode.IsLetter(next) || unicode.IsDigit(next) || next == '_' {
			return true // nothing there needs an escape
		}
		if strings.HasSuffix(before, "**") && next == '*' || isFolderName(dir, before) {
			return true
		}

		i++ // the escaped character may be another backslash
	}
	return false
}

func isFolderName(dir contextDir, name string) bool {
	if name == "" || strings.HasSuffix(name, "/") {
		return false
	}

	return dir.hasFolder(name)
}

var trailingComment = regexp.MustCompile(`\s+#.*`)

// missedName finds a line such as `".env"` or `.env # keys`, where there is a .env that no other line leaves out.
func missedName(dir contextDir, line string, matcher *patternmatcher.PatternMatcher) (string, bool) {
	pattern := strings.TrimSpace(line)
	name := strings.Trim(trailingComment.ReplaceAllString(pattern, ""), `"'`)
	if name == pattern || name == "" || strings.HasPrefix(pattern, "#") {
		return "", false
	}

	for _, match := range dir.glob(strings.Trim(filepath.Clean(name), "/")) {
		if ignored, _ := matcher.MatchesOrParentMatches(match); !ignored {
			return name, true
		}
	}
	return "", false
}
