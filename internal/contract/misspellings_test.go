package contract_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/report"
)

// A slip is a way in which people miswrite a key or a value. It changes nothing where it does not apply.
//
// A name that is simply another, such as crul for curl, is no slip here: nothing could tell it from one that was meant.
type slip func(w *world, text string) string

func replacing(old, replacement string) slip {
	pattern := regexp.MustCompile(old)
	return func(_ *world, text string) string { return pattern.ReplaceAllString(text, replacement) }
}

var keySlips = []slip{
	func(_ *world, key string) string { return strings.ToUpper(key[:1]) + key[1:] },
	func(w *world, key string) string {
		at := w.random.IntN(len(key))
		return key[:at] + key[at+1:]
	},
	func(w *world, key string) string {
		at := w.random.IntN(len(key) - 1)
		return key[:at] + key[at+1:at+2] + key[at:at+1] + key[at+2:]
	},
	replacing(`$`, "s"), replacing(`_`, "-"), replacing(`$`, " "), replacing(`^`, "\u00a0"),
}

var valueSlips = []slip{
	replacing(`$`, " "), replacing(`^`, " "), replacing(`$`, "\n"), replacing(`$`, "\r"), replacing(`$`, ","), replacing(`$`, ";"),
	replacing(`$`, "\u00a0"), replacing(`$`, "\u200b"), replacing(`^`, "\ufeff"), replacing(`$`, " # why"),
	replacing(`^.*$`, "“$0”"), replacing(`^.*$`, "'$0'"), replacing(`$`, `"`),
	replacing(`/`, `\`), replacing(`(.)/`, `$1\`), replacing(`/`, `//`), replacing(`^/`, ""), replacing(`^/.*`, "$0/"), replacing(`^/\w+/`, "~/"),
	replacing(`\*\*/\*`, "**"), replacing(`\*\*/`, "***/"), replacing(`\.`, `\.`), replacing(`,`, ", "), replacing(`\{(\w+),(\w+)\}`, "($1|$2)"),
	replacing(`\w+`, "$${NAME}"), replacing(`\w+`, "$$NAME"), replacing(`\w+`, "{{ NAME }}"), replacing(`^/\w+`, "$${{ EMPTY }}"),
	replacing(`^false$`, "False"), replacing(`^false$`, "no"), replacing(`^true$`, "1"), replacing(`^none$`, "None"), replacing(`^0`, ""),
}

// emptySlips apply to free text too, which can take any of the others and mean it.
var emptySlips = []slip{replacing(`(?s)^.+$`, "$${{ EMPTY }}"), replacing(`(?s)^.+$`, "")}

var listSeparators = []string{", ", ",", " ", "; ", "\n", " - ", "|"}

// The values of these keys are free text. The keys of these others are the user's own.
var (
	freeText = []string{"contains", "lacks", "not_matches"}
	ownKeys  = []string{"env", "labels", "annotations", "json", "yaml", "contains", "plugins"}
)

// miswritings calls try for each slip at each place of a node, with the node changed in that one way.
func miswritings(w *world, key string, n *yaml.Node, try func()) {
	original := *n
	attempt := func(changed yaml.Node) {
		*n = changed
		try()
		*n = original
	}
	text := func(value string) yaml.Node {
		return yaml.Node{Kind: yaml.ScalarNode, Value: value, Style: yaml.DoubleQuotedStyle}
	}
	apply := func(slips []slip) {
		for _, s := range slips {
			if changed := s(w, original.Value); changed != original.Value {
				attempt(text(changed))
			}
		}
	}

	switch {
	case key == "":
		apply(keySlips)
		return
	case n.Kind == yaml.ScalarNode && n.Tag != "!!null":
		apply(emptySlips)
		if !slices.Contains(freeText, key) {
			apply(valueSlips)
		}
	case n.Kind == yaml.SequenceNode:
		var items []string
		for _, item := range n.Content {
			items = append(items, item.Value)
			miswritings(w, key, item, try)
		}
		for _, separator := range listSeparators {
			attempt(text(strings.Join(items, separator)))
		}
	case n.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			if pair[1].Tag == "!!null" {
				miswritings(w, "name", pair[0], try)
			} else if !slices.Contains(ownKeys, key) {
				miswritings(w, "", pair[0], try)
			}
			miswritings(w, pair[0].Value, pair[1], try)
		}
	}

	// A value that was meant to be filled in later.
	if n.Tag != "!!null" && !slices.Contains(ownKeys, key) {
		attempt(yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"})
	}
}

// indentations gives a contract with each of its lines moved, or with a dash added or left out.
func indentations(contract string) []string {
	lines := strings.SplitAfter(strings.TrimSuffix(contract, "\n"), "\n")

	var all []string
	for i := strings.Count(head, "\n"); i < len(lines); i++ {
		line := lines[i]
		for _, changed := range []string{"  " + line, strings.TrimPrefix(line, "  "), strings.Replace(line, "- ", "  ", 1), strings.Replace(line, ": ", ":", 1), "  - " + strings.TrimLeft(line, " ")} {
			all = append(all, strings.Join(slices.Concat(lines[:i], []string{changed}, lines[i+1:]), ""))
		}
	}
	return all
}

func inBlockStyle(n *yaml.Node) {
	n.Style &^= yaml.FlowStyle
	for _, inner := range n.Content {
		inBlockStyle(inner)
	}
}

func contractWith(t *testing.T, check *yaml.Node) string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	require.NoError(t, encoder.Encode(map[string]any{"checks": []*yaml.Node{check}}))
	return "version: 1\n" + text.String()
}

// The image breaks the check, so a slip must end in an error, or in the same failure. With -short, it tries a seeded
// sample of the slips.
func TestASlipNeverTurnsAFailureIntoAPass(t *testing.T) {
	oneIn := 1
	if testing.Short() {
		oneIn = 8
	}
	sample := rand.New(rand.NewPCG(1, 0))
	tried := 0

	for i, p := range properties {
		w, _, broken := p.worlds(t, uint64(i))
		try := func(write func() string) {
			if sample.IntN(oneIn) != 0 {
				return
			}
			tried++

			text := write()
			loaded, err := contract.ParseWith("c.yaml", []byte(text), map[string]string{"EMPTY": ""})
			if err != nil {
				require.Regexp(t, `^c\.yaml`, err.Error())
				return
			}

			isPass := func(c report.Check) bool { return c.Status == report.Pass }
			if results := loaded.Evaluate(t.Context(), broken); len(slices.DeleteFunc(results, isPass)) == 0 {
				t.Errorf("%s passes when it is written as %q", p.plain(w), strings.TrimPrefix(text, head))
			}
		}

		var document yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte("{"+p.plain(w)+"}"), &document))
		check := document.Content[0]
		inBlockStyle(check)

		miswritings(w, "check", check, func() { try(func() string { return contractWith(t, check) }) })
		for _, text := range indentations(contractWith(t, check)) {
			try(func() string { return text })
		}
	}
	assert.Greater(t, tried*oneIn, 20*len(properties))
	t.Logf("%d slips", tried)
}
