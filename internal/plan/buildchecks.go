package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/moby/buildkit/frontend/dockerfile/linter"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/layerproof/layerproof/internal/problem"
)

// checkArg is the build argument that takes the place of a Dockerfile's `# check=` line, as with Docker.
const checkArg = "BUILDKIT_DOCKERFILE_CHECK"

// buildChecks gathers what BuildKit's build checks find while the converter runs.
type buildChecks struct {
	source *dockerfile
	config *linter.Config
	// origin says where the config was set, for messages.
	origin string
	// line is that of `# check=`, or 0.
	line int

	mu    sync.Mutex
	found []violation
}

type violation struct {
	line          int
	rule, message string
}

func newBuildChecks(d *dockerfile) (*buildChecks, error) {
	options, _, location, _ := parser.ParseDirective("check", d.input.Dockerfile)
	checks := &buildChecks{source: d, line: firstLine(location)}
	checks.origin = fmt.Sprintf("`# check=` on line %d", checks.line)
	if given, ok := d.input.Args[checkArg]; ok {
		options = given
		checks.origin = "the build argument " + checkArg
	}

	config, err := linter.ParseLintOptions(options)
	if err != nil {
		return nil, d.errorf(checks.line, "%s cannot be read: %v; write it like skip=JSONArgsRecommended,StageNameCasing;error=true", checks.origin, err)
	}
	checks.config = config
	return checks, nil
}

// converterInput gives the Dockerfile with the config in its `# check=` line, less `error=true`. The converter cannot
// be told the build argument otherwise, and it would fail without saying where.
func (c *buildChecks) converterInput() []byte {
	text := c.source.lexable()
	if c.line == 0 {
		return text
	}

	lines := bytes.Split(text, []byte("\n"))
	lines[c.line-1] = fmt.Appendf(nil, "# check=skip=%s;experimental=%s",
		ruleList(c.config.SkipAll, c.config.SkipRules), ruleList(c.config.ExperimentalAll, c.config.ExperimentalRules))
	return bytes.Join(lines, []byte("\n"))
}

func ruleList(all bool, rules []string) string {
	if all {
		return "all"
	}
	return strings.Join(rules, ",")
}

// note implements linter.LintWarnFunc.
func (c *buildChecks) note(rule, _, _, message string, location []parser.Range) {
	// Without a `# check=` line, the converter was told of no rules to skip.
	if c.line == 0 && (c.config.SkipAll || slices.Contains(c.config.SkipRules, rule)) {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.found = append(c.found, violation{line: firstLine(location), rule: rule, message: message})
}

// result gives what was found as warnings or, if `error=true` asks for that, as mistakes.
func (c *buildChecks) result() (warnings problem.List, err error) {
	slices.SortFunc(c.found, func(a, b violation) int {
		return cmp.Or(a.line-b.line, strings.Compare(a.rule, b.rule), strings.Compare(a.message, b.message))
	})
	found := slices.Compact(c.found)

	if c.config.ReturnAsError {
		var mistakes problem.List
		for _, v := range found {
			mistakes.Add(c.source.errorf(v.line, "%s (build check %s); mend it, or add skip=%s to %s, which makes it an error", v.message, v.rule, v.rule, c.origin))
		}
		return nil, mistakes.Err()
	}

	for _, v := range found {
		warnings = append(warnings, problem.At(c.source.input.File, v.line, "%s (build check %s)", c.source.secrets.redact(v.message), v.rule)...)
	}
	return warnings, nil
}
