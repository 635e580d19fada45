package contract

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/layerproof/layerproof/internal/image"
)

// packageName is one package's name, or a pattern for some.
//
// It refuses the rest of an install argument, since no package is named curl=8.14 and a check that forbids it always passes.
type packageName string

// installArgument splits a name from its version, architecture, release or Python extras.
var installArgument = regexp.MustCompile(`^(@[^/]+/[^@=<>~!:]+|[^@=<>~!:/\[]+)([@=<>~!:].*|/.*|\[[a-z]{3,}\])$`)

func (n *packageName) UnmarshalText(text []byte) error {
	name := string(text)
	*n = packageName(name)

	if err := checkName(name); err != nil {
		return err
	}
	if _, err := path.Match(name, ""); err != nil {
		return fmt.Errorf("%q is not a valid pattern", name)
	}
	if strings.HasPrefix(name, "/") {
		return fmt.Errorf("%q is a path; give a package's name, or use `path` or `absent`", name)
	}

	// A pattern such as */node may stand for an npm scope.
	if parts := installArgument.FindStringSubmatch(name); parts != nil && !strings.Contains(name, "*/") {
		return fmt.Errorf("%q is more than a name; write %s, and give any version with `version`", name, parts[1])
	}
	return nil
}

func (n packageName) matches(p image.Package) bool {
	matched, _ := path.Match(normalName(p.Ecosystem, string(n)), normalName(p.Ecosystem, p.Name)) // UnmarshalText has seen the pattern
	return matched
}

var pythonSeparators = regexp.MustCompile(`[-_.]+`)

// normalName gives one spelling for all that mean the same package.
func normalName(ecosystem, name string) string {
	name = strings.ToLower(name)
	if ecosystem == "python" {
		return pythonSeparators.ReplaceAllString(name, "-") // PEP 503
	}
	// The slash of an npm scope is no boundary for a *.
	return strings.ReplaceAll(name, "/", " ")
}
