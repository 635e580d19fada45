package plan_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
)

func TestBuildChecksObeyTheirSettings(t *testing.T) {
	const body = "FROM a:1 AS Build\nENV A=$MISSING\n"
	both := []string{"2 StageNameCasing", "3 UndefinedVar"}

	for name, c := range map[string]struct {
		dockerfile       string
		args             []string
		warnings, errors []string
	}{
		"nothing to find":          {dockerfile: "# check=error=true\nFROM a:1\n"},
		"warnings by default":      {dockerfile: "\n" + body, warnings: both},
		"errors":                   {dockerfile: "# check=error=true\n" + body, errors: both},
		"as Windows saves it":      {dockerfile: "\ufeff# check=error=true\r\nFROM a:1 AS Build\r\nENV A=$MISSING\r\n", errors: both},
		"after a syntax line":      {dockerfile: "# syntax=docker/dockerfile:1\n#CHECK = error=true\nFROM a:1 as b\n", errors: []string{"3 FromAsCasing"}},
		"one skipped":              {dockerfile: "# check=skip=UndefinedVar;error=true\n" + body, errors: both[:1]},
		"all skipped":              {dockerfile: "# check=skip=all;error=true\n" + body},
		"skipped for one line":     {dockerfile: "FROM a:1\n# check=skip=UndefinedVar\nENV A=$ONE\nENV B=$TWO\n", warnings: []string{"4 UndefinedVar"}},
		"a variable of every base": {dockerfile: "FROM a:1\nENV PATH=/opt:$PATH\n"},
		"an experimental check": {
			dockerfile: "# check=skip=all;experimental=all\n\n# the compiler\nFROM a:1 AS build\n",
			warnings:   []string{"4 InvalidDefinitionDescription"},
		},
		"an argument overrides the line": {
			dockerfile: "# check=skip=all;error=true\n" + body,
			args:       []string{"BUILDKIT_DOCKERFILE_CHECK=error=false"},
			warnings:   both,
		},
		"an argument without a line": {
			dockerfile: "\n" + body,
			args:       []string{"BUILDKIT_DOCKERFILE_CHECK=skip=StageNameCasing;error=true"},
			errors:     both[1:],
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := plan.Build(t.Context(), dockerfileInput(t, c.dockerfile, c.args...), baseTriggers{}.resolve)
			assert.Equal(t, c.errors, rulesIn(t, problem.Of(err)))
			assert.Equal(t, c.warnings, rulesIn(t, p.Warnings))
		})
	}
}

var buildCheck = regexp.MustCompile(`\(build check (\w+)\)`)

func rulesIn(t *testing.T, found problem.List) []string {
	var rules []string
	for _, f := range found {
		require.Regexp(t, buildCheck, f.Message)
		assert.Equal(t, "Dockerfile", f.File)
		rules = append(rules, fmt.Sprint(f.Line, " ", buildCheck.FindStringSubmatch(f.Message)[1]))
	}
	return rules
}
