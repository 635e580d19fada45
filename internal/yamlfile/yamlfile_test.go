package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/problem"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

type sample struct {
	Name   string                `yaml:"name,required"`
	Shape  string                `yaml:"shape" enum:"round square"`
	On     bool                  `yaml:"on"`
	Count  *int                  `yaml:"count"`
	Tags   []string              `yaml:"tags"`
	Values map[string]string     `yaml:"values"`
	Where  yamlfile.Located[int] `yaml:"where"`
}

func decode(text string) (s sample, err error) {
	n, err := yamlfile.Parse("f", []byte(text))
	if n == nil {
		return s, err
	}
	d := yamlfile.Decoder{File: "f", Problems: problem.Of(err)}
	d.Document(n, 1, &s)
	return s, d.Problems.Err()
}

func TestScalarsKeepTheirText(t *testing.T) {
	s, err := decode("version: 1\nname: 1.10\non: Yes\ncount: 010\ntags: no\nvalues: {a: 0444, b: 1e3, c: 2026-01-02, d: '', 4: true}\nwhere: 5\n")
	require.NoError(t, err)
	assert.Equal(t, sample{
		Name: "1.10", On: true, Count: new(10), Tags: []string{"no"}, Where: yamlfile.Located[int]{Value: 5, Line: 7},
		Values: map[string]string{"a": "0444", "b": "1e3", "c": "2026-01-02", "d": "", "4": "true"},
	}, s)
}

func TestAnchorsAndMerges(t *testing.T) {
	s, err := decode("version: 1\nx-a: &a {k: a, l: a}\nx-b: &b {l: b, m: b}\nname: &n x\ntags: [*n]\nvalues: {<<: [*a, *b], k: own}\n")
	require.NoError(t, err)
	assert.Equal(t, sample{Name: "x", Tags: []string{"x"}, Values: map[string]string{"k": "own", "l": "a", "m": "b"}}, s)
}

func TestTheWaysOfSaving(t *testing.T) {
	for name, text := range it.Savings(t, "version: 1\nname: café/😀\ntags:\n  - a\n") {
		s, err := decode(text)
		require.NoError(t, err, name)
		assert.Equal(t, sample{Name: "café/😀", Tags: []string{"a"}}, s, name)
	}
}

func TestJSONEscapes(t *testing.T) {
	s, err := decode(`{"version": 1, "name": "\ud83d\ude00 \u0022 \/ \\/ \\ud83d"}`)
	require.NoError(t, err)
	assert.Equal(t, `😀 " / \/ \ud83d`, s.Name)
}

func TestAMessageNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"name: caf\xe9":          "f: is not UTF-8 text",
		"n\x00a\x00":             "f: is not UTF-8 text",
		"tags:\n\t- a":           "f:3: invalid YAML: the line is indented with a tab",
		"name: a\nname: b":       `f:3: duplicate key "name", first given on line 2`,
		"name: a\n---\nname: b":  "f:3: a second document starts here",
		"name: !important":       "f:2: !important is read as a YAML tag",
		"```\n":                  "f:2: invalid YAML: the line is a Markdown fence",
		"// note\nname: a":       "line 2 looks like a comment, which must start with #",
		"name: *gone":            "unknown anchor 'gone'",
		"name:\u00a0a\non: true": "line 2 has a no-break or zero-width space",
		"name: a\n<<: 1":         "f:3: << merges mappings",
		"name: a\n[a]: b":        "f:3: a key must be a single value",
		"name: [a]":              "f:2: name: expected a single value, found a list",
		"name:":                  "f:2: name has no value",
		"on: true":               `f:1: missing key "name"`,
		"name: a\non: 1":         `f:3: on: expected true or false, found "1"`,
		"name: a\ncount: 1.5":    `f:3: count: expected a whole number`,
		"name: a\nshape: suqare": `f:3: shape: unknown value "suqare" (did you mean "square"?)`,
	} {
		_, err := decode("version: 1\n" + text)
		require.ErrorContains(t, err, want, text)
	}
	_, err := decode("version: 1\nnime: a")
	require.EqualError(t, err, `f:2: unknown key "nime" (did you mean "name"?)`)
}

func TestLimits(t *testing.T) {
	it.Capped(t, func() {
		var laughs, keys strings.Builder
		laughs.WriteString("a0: &a0 x\n")
		for i := range 12 {
			fmt.Fprintf(&laughs, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
		}
		for i := range 20_000 {
			fmt.Fprintf(&keys, "x-%d: 1\nx-%[1]d: 1\n", i)
		}
		for _, c := range [][2]string{
			{laughs.String(), "more than the limit of 1000000 values"},
			{"name: &a " + strings.Repeat("x", 1<<20) + "\ntags: [" + strings.Repeat("*a,", 1000) + "]", "more than the limit of 1000000 values"},
			{"[" + strings.Repeat("a,", 4_000_000) + "]", "more than the limit of 1000000 values"},
			{"a: &a [*a]", "an alias contains itself"},
			{strings.Repeat("[", 66) + strings.Repeat("]", 66), "nested deeper than the limit of 64"},
			{strings.Repeat("[", 1<<20), "max depth"},
			{keys.String(), "there are more mistakes"},
		} {
			_, err := decode(c[0])
			require.ErrorContains(t, err, c[1])
		}
	})
}

func FuzzDecode(f *testing.F) {
	for _, text := range it.Savings(f, "version: 1\nx-a: &a {k: v}\nname: a/b\ntags: [a]\nvalues: {<<: *a}\ncount: 1\n") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := decode(text)
		for _, p := range problem.Of(err) {
			require.NotEmpty(t, p.Message)
			require.LessOrEqual(t, p.Line, len(text)+2)
		}
	})
}
