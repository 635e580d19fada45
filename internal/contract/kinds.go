package contract

import (
	"maps"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// kinds has each kind of check, by the key that selects it. To add one:
//
//  1. Write kind_NAME.go, with a struct that embeds common and implements kind. Its fields are its keys, with the tags
//     that yamlfile.Decoder reads. One is tagged `yaml:"NAME,required"`. kind_annotations.go is a short model.
//  2. Give it a Validate method that refuses a check which could not fail, such as one with an empty list.
//  3. List it here.
//  4. Add a line for each key to the properties in breaks_test.go. A probe is tested in e2e instead.
//  5. Run `make generate` for the schema and the reference, and describe the kind in docs/contracts.md.
var kinds = map[string]func() kind{
	"absent":      func() kind { return &absentCheck{} },
	"access":      func() kind { return &accessCheck{} },
	"account":     func() kind { return &accountCheck{} },
	"annotations": func() kind { return &annotationsCheck{} },
	"base":        func() kind { return &baseCheck{} },
	"budget":      func() kind { return &budgetCheck{} },
	"command":     func() kind { return &commandCheck{} },
	"config":      func() kind { return &configCheck{} },
	"content":     func() kind { return &contentCheck{} },
	"elf":         func() kind { return &elfCheck{} },
	"package":     func() kind { return &packageCheck{} },
	"path":        func() kind { return &pathCheck{} },
	PlatformsKind: func() kind { return &platformsCheck{} },
	"run":         func() kind { return &runCheck{} },
	"scenario":    func() kind { return &scenarioCheck{} },
	"secrets":     func() kind { return &secretsCheck{} },
	"tree":        func() kind { return &treeCheck{} },
}

func kindNames() []string { return slices.Sorted(maps.Keys(kinds)) }

// A kind is one sort of statement about an image.
type kind interface {
	// subject is what the check is about. The check's default name is its kind and then this.
	subject() string

	// evaluate tells e each way in which the image falls short. It also says what it examined, with e.saw: without
	// that, a pass becomes an error. It returns an error only if there can be no verdict.
	evaluate(e *evaluation) error
}

// A probeKind runs a container. A kind becomes one by embedding container.
type probeKind interface{ probe() }

// common has the keys that every check takes. Each kind embeds it.
type common struct {
	Name string `yaml:"name" doc:"What reports call the check."`
	When when   `yaml:"when" doc:"Limits the check to some platforms."`
}

// embedsCommon reaches the common keys of a kind whose type is not known.
type embedsCommon interface{ commonKeys() *common }

func (c *common) commonKeys() *common { return c }

// check is one item of a contract.
type check struct {
	kind      kind
	kindName  string
	name      string
	platforms []platform // nil stands for all

	file string
	line int
}

func (c *check) DecodeYAML(d *yamlfile.Decoder, _ string, n *yamlfile.Node) {
	if !d.Expect("a check", n, yamlfile.Map) {
		return
	}
	kindName, ok := findKind(d, n)
	if !ok {
		return
	}

	*c = check{kind: kinds[kindName](), kindName: kindName, file: d.File, line: n.Line}
	d.Decode(kindName, n, c.kind)

	keys := c.kind.(embedsCommon).commonKeys()
	c.platforms = keys.When.Platform
	c.name = keys.Name
	if c.name == "" {
		c.name = strings.TrimSpace(kindName + " " + c.kind.subject())
	}
}

// findKind gives the key of a check that names its kind. It records a mistake unless there is exactly one.
func findKind(d *yamlfile.Decoder, n *yamlfile.Node) (string, bool) {
	var given []string
	for _, key := range n.Keys {
		if kinds[key.Text] != nil {
			given = append(given, key.Text)
		}
	}
	others := n.Without("name", "when").Keys

	switch {
	case len(given) == 1:
		return given[0], true
	case len(given) > 1:
		d.Errorf(n.Line, "one check cannot be both %q and %q; start the second with a dash", given[0], given[1])
	case len(others) == 0:
		d.Errorf(n.Line, "the check has no kind (%s)", problem.Hint("", kindNames()))
	default:
		first := others[0]
		d.Errorf(first.Line, "unknown kind of check %q (%s)", first.Text, problem.Hint(first.Text, kindNames()))
	}
	return "", false
}

func (*check) Schema() yamlfile.Schema {
	var forms []yamlfile.Schema
	for _, name := range kindNames() {
		forms = append(forms, yamlfile.SchemaOf(kinds[name]()))
	}
	return yamlfile.OneOf(forms...)
}

// title is the check's name, fit for a report.
func (c *check) title() string { return phrase.Shorten(secretscan.Redact(c.name), 120) }

func (c *check) isProbe() bool {
	_, ok := c.kind.(probeKind)
	return ok
}
