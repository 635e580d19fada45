package plan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

// ReplaceStages gives a Dockerfile in which each stage whose name is a named context is only a FROM of that name. With
// Docker, such a context takes the place of the whole stage. BuildKit's converter does that only when it has a daemon.
//
// Every line keeps its number. A Dockerfile that cannot be parsed comes back as it is, for Survey to explain.
func ReplaceStages(text []byte, isContext func(name string) bool) []byte {
	parsed, err := parser.Parse(bytes.NewReader(text))
	if err != nil {
		return text
	}

	lines := strings.SplitAfter(string(text), "\n")
	replaced := false
	for _, n := range parsed.AST.Children {
		name, startsStage := stageName(n)
		if startsStage {
			replaced = name != "" && isContext(name)
		}
		if !replaced {
			continue
		}

		for i := n.StartLine - 1; i < n.EndLine; i++ {
			lines[i] = "# " + lines[i]
		}
		if startsStage {
			lines[n.StartLine-1] = fmt.Sprintf("%s %s AS %[2]s\n", strings.Join(slices.Insert(n.Flags, 0, "FROM"), " "), name)
		}
	}
	return []byte(strings.Join(lines, ""))
}

// stageName reports whether an instruction is a FROM, and gives the name after its AS, if there is one.
func stageName(n *parser.Node) (name string, isFrom bool) {
	if !strings.EqualFold(n.Value, "FROM") {
		return "", false
	}

	var words []string
	for word := n.Next; word != nil; word = word.Next {
		words = append(words, word.Value)
	}
	if len(words) == 3 && strings.EqualFold(words[1], "AS") {
		return strings.ToLower(words[2]), true
	}
	return "", true
}
