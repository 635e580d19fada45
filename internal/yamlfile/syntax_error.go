package yamlfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/problem"
)

var (
	parserPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

	tabIndent     = regexp.MustCompile(`(?m)^ *\t`)
	markdownFence = regexp.MustCompile("(?m)^```")
	slashComment  = regexp.MustCompile(`(?m)^[ \t]*/[/*]\s`)
	oddSpace      = regexp.MustCompile(`[\x{a0}\x{2000}-\x{200b}\x{202f}]`)
)

// syntaxError gives the parser's error a place and, since its own words seldom name the cause, a likely one.
func syntaxError(name, text string, err error) error {
	message := err.Error()
	line := 0
	if m := parserPrefix.FindStringSubmatch(message); m != nil {
		message = message[len(m[0]):]
		line, _ = strconv.Atoi(m[1]) // without a number, it stays 0
	}

	mayBeTab := strings.Contains(message, "tab") || strings.Contains(message, "cannot start any token")
	if at := lineOf(tabIndent, text); at > 0 && mayBeTab {
		line = at
		message = "the line is indented with a tab, which YAML forbids; use spaces"
	} else if at := lineOf(markdownFence, text); at > 0 {
		line = at
		message = "the line is a Markdown fence; remove it"
	} else {
		message += syntaxHint(text, message)
	}

	mistake := problem.At(name, line, "invalid YAML: %s", message)
	if line > 0 {
		mistake[0].Excerpt = problem.Excerpt(text, line)
	}
	return mistake
}

// syntaxHint gives what to add to the parser's message, or "".
func syntaxHint(text, message string) string {
	if at := lineOf(slashComment, text); at > 0 {
		return fmt.Sprintf("; line %d looks like a comment, which must start with #", at)
	}
	if at := lineOf(oddSpace, text); at > 0 {
		return fmt.Sprintf("; line %d has a no-break or zero-width space, which YAML does not take for a space", at)
	}
	if strings.Contains(message, "expected alphabetic or numeric") && strings.Contains(text, "*") {
		return "; quote a value that starts with *"
	}
	if strings.Contains(message, "expected ',' or") && strings.Contains(text, "${{") {
		return "; inside [ ] or { }, quote a value that has ${{ }}"
	}
	return ""
}

// lineOf gives the line of the pattern's first match, or 0.
func lineOf(pattern *regexp.Regexp, text string) int {
	match := pattern.FindStringIndex(text)
	if match == nil {
		return 0
	}
	return strings.Count(text[:match[0]], "\n") + 1
}
