package promises_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/project"
)

func writeProjectKeys(t *testing.T, p *page) {
	p.paragraph("## Project file")
	keyWriter{t: t, page: p}.table(parseSchema(t, project.Schema))
}

func writeContractKeys(t *testing.T, p *page) {
	file := parseSchema(t, contract.Schema)
	kinds := formsByKey(file.Properties["checks"])
	run, scenario := kinds["run"], kinds["scenario"]
	steps := formsByKey(scenario.Properties["scenario"])

	// Checks and steps get tables of their own, and are left out of those of the keys that list them.
	file.Properties["checks"].AnyOf = nil
	scenario.Properties["scenario"].AnyOf = nil

	everyCheck := keysInBoth(run, kinds["absent"])
	command := keysInBoth(run, steps["start"])
	container := keysInBoth(run, scenario).without(everyCheck).without(command)
	groups := []group{
		{"Container keys", "These hold for the whole of a `run` or a `scenario`.", container},
		{"Command keys", "These say how a command is started.", command},
		{"Text rules", "These are about a file's content, a program's output, or the value of a variable, a label or an annotation.", run.Properties["stdout"]},
	}
	w := keyWriter{t: t, page: p, groups: groups}

	p.paragraph("## Contract")
	w.table(file)
	p.paragraph("A check has one key that names its kind, and that kind's other keys. Every check also takes these:")
	w.table(everyCheck)

	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		p.paragraph("### Check: %s", name)
		w.table(kinds[name].without(everyCheck))
	}

	var alsoChecks []string
	for _, name := range slices.Sorted(maps.Keys(steps)) {
		if reflect.DeepEqual(steps[name], kinds[name]) {
			alsoChecks = append(alsoChecks, name)
			continue
		}
		p.paragraph("### Scenario step: %s", name)
		w.table(steps[name])
	}
	p.paragraph("### Scenario steps that look at files")
	p.paragraph("%s: each looks at the running container, with the keys of the check of that name, less `name` and `when`.", code(alsoChecks...))

	w.groups = nil
	for _, g := range append(groups,
		group{"Matchers", "In `json` and `yaml`, a mapping of these can stand for a value. All of them must hold.", parseSchema(t, contract.MatcherSchema)},
		group{"Values from a file", "A mapping of these can stand for a single value or a list.", file.Definitions["reference"]},
	) {
		p.paragraph("### %s", g.heading)
		p.paragraph("%s", g.intro)
		w.table(g.keys)
	}
}

// group is keys that several checks take, and that are listed once.
type group struct {
	heading, intro string
	keys           *schema
}

// keyWriter writes tables of keys, with a link in the place of each group.
type keyWriter struct {
	t      *testing.T
	page   *page
	groups []group
}

func (w keyWriter) table(s *schema) {
	rows, links := w.rows("", s)
	w.page.table("Key", rows)
	if links != "" {
		w.page.paragraph("It also takes the %s.", links)
	}
}

// rows gives a row for each key at any depth of s, and links to the groups that s itself takes.
func (w keyWriter) rows(prefix string, s *schema) (rows []row, links string) {
	var taken []string
	var switches []string // the cache tools, which share a row

	for _, form := range s.forms() {
		for _, g := range w.groups {
			if form.has(g.keys) {
				form = form.without(g.keys)
				taken = append(taken, link(g.heading))
			}
		}

		for _, key := range form.keys() {
			value := form.Properties[key]
			if value.Description == "" && value.isSwitch() && len(value.forms()) == 0 {
				switches = append(switches, key)
			} else {
				rows = append(rows, w.keyRows(prefix+key, value, slices.Contains(form.Required, key))...)
			}
		}

		// A mapping whose keys the user chooses.
		if value := form.AdditionalProperties.schema; value != nil {
			inner, innerLinks := w.rows(prefix+"NAME.", value)
			rows = append(rows, inner...)
			if innerLinks != "" {
				taken = append(taken, innerLinks)
			}
		}
	}

	if switches != nil {
		rows = append(rows, row{code(prefix + "TOOL"), "`on` or `off`, where TOOL is one of " + code(switches...) + "."})
	}
	return rows, strings.Join(taken, " and the ")
}

// keyRows gives the row of one key, and then those of the keys within it.
func (w keyWriter) keyRows(name string, value *schema, required bool) []row {
	inner, links := w.rows(name+".", value)
	assert.False(w.t, value.Description == "" && inner == nil, "the key %s needs a `doc` tag, for the reference", name)

	sentences := []string{plain(value.Description)}
	if choices := value.choices(); choices != nil {
		sentences = append(sentences, "Values: "+code(choices...)+".")
	}
	if links != "" {
		sentences = append(sentences, "See the "+links+".")
	}

	meaning := strings.TrimSpace(strings.Join(sentences, " "))
	if meaning == "" {
		return inner
	}

	label := code(name)
	if required {
		label = "**" + label + "**"
	}
	if value.takesOneOf() {
		label += " †"
	}
	return append([]row{{label, meaning}}, inner...)
}
