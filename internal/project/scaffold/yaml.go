package scaffold

import (
	"regexp"
	"strconv"
	"strings"
)

var plain = regexp.MustCompile(`^[A-Za-z/][\w./-]*$`)

// scalar quotes a text unless YAML is sure to read it as it is.
func scalar(text string) string {
	if plain.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

// literal is scalar for a contract, where a variable would be expanded.
func literal(text string) string { return scalar(strings.ReplaceAll(text, "${{", "$${{")) }

// flow writes a list of literals on one line.
func flow(items []string) string { return flowOf(items, literal) }

func flowOf(items []string, write func(string) string) string {
	scalars := make([]string, len(items))
	for i, item := range items {
		scalars[i] = write(item)
	}
	return "[" + strings.Join(scalars, ", ") + "]"
}
