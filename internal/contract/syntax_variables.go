package contract

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// UnknownVariable is in the message about a variable that has no value.
const UnknownVariable = "is not a build argument of the image"

// A variable has a syntax that no shell uses, so that a probe's own $VAR and ${VAR} need no escaping.
// "$${{" stands for a literal "${{".
var variable = regexp.MustCompile(`\$\$\{\{|\$\{\{\s*([^{}]*?)\s*\}\}`)

func (l *loader) expand(text string) (string, error) {
	if !strings.Contains(text, "${{") {
		return text, nil
	}

	var errs []error
	text = variable.ReplaceAllStringFunc(text, func(use string) string {
		if strings.HasPrefix(use, "$$") {
			return use[1:]
		}

		name := variable.FindStringSubmatch(use)[1]
		value, ok := l.variables[name]
		if !ok {
			errs = append(errs, fmt.Errorf("%s %s (%s); declare it with ARG, or give --var %s=VALUE",
				name, UnknownVariable, problem.Hint(name, slices.Sorted(maps.Keys(l.variables))), name))
		}
		return value
	})
	return text, errors.Join(errs...)
}

// emptyVariable names the first variable of a text, if it has variables and all of them are empty. One empty variable
// beside another is usual, as in ${{ VERSION }}${{ SUFFIX }}.
func emptyVariable(d *yamlfile.Decoder, text string) string {
	uses := variable.FindAllStringSubmatch(text, -1)
	if len(uses) == 0 || d.Expand == nil {
		return ""
	}

	for _, use := range uses {
		if value, err := d.Expand(use[0]); err != nil || value != "" {
			return ""
		}
	}
	return uses[0][1]
}

func withoutVariables(text string) string { return variable.ReplaceAllString(text, "") }
