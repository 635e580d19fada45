package promises_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/layerproof/layerproof/internal/app/cli"
)

const referenceIntro = `# Reference

<!-- Written by "make generate" from the flags' help and the keys' doc tags. Change those, and not this page. -->

Each [command](#commands) with its flags, each key of the [project file](#project-file), and each key of a
[contract](#contract). The other pages have the examples and the reasons.
`

const legend = "In the tables of keys, a required key is in **bold**, `a.b` is the key `b` within `a`, and NAME is a name that you\n" +
	"choose. A key with a † also takes several values, as `{one_of: [a, b]}`."

func TestTheReferenceIsThatOfTheCode(t *testing.T) {
	p := &page{}
	p.text.WriteString(referenceIntro)
	p.paragraph("%s", legend)

	writeCommands(p, cli.Root())
	writeProjectKeys(t, p)
	writeContractKeys(t, p)

	assertFresh(t, "docs/reference.md", p.text.String())
}

// page is Markdown under way.
type page struct{ text strings.Builder }

func (p *page) paragraph(format string, args ...any) {
	fmt.Fprintf(&p.text, "\n"+format+"\n", args...)
}

// row is a flag or a key, and what it means.
type row struct{ name, meaning string }

// table writes nothing if there are no rows.
func (p *page) table(heading string, rows []row) {
	if len(rows) == 0 {
		return
	}

	p.paragraph("| %s | Meaning |\n|---|---|", heading)
	for _, r := range rows {
		cells := []string{r.name, r.meaning}
		for i, cell := range cells {
			cells[i] = strings.ReplaceAll(cell, "|", `\|`)
		}
		fmt.Fprintf(&p.text, "| %s |\n", strings.Join(cells, " | "))
	}
}

// plain keeps Markdown from taking a part of a help text for markup.
var plain = strings.NewReplacer("*", `\*`, "<", `\<`).Replace

// code gives "`a`, `b`".
func code(words ...string) string { return "`" + strings.Join(words, "`, `") + "`" }

func link(heading string) string {
	anchor := strings.ReplaceAll(strings.ToLower(heading), " ", "-")
	return fmt.Sprintf("[%s](#%s)", strings.ToLower(heading), anchor)
}
