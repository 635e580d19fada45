package text

import (
	"bufio"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// How many characters a line has room for. The other formats have the whole text.
const (
	instructionWidth = 72
	evidenceWidth    = 100
)

// printer writes lines and tables, and escapes all that goes into them. Write errors wait in out until it is flushed.
type printer struct {
	out     *bufio.Writer
	colour  bool
	verbose bool
	// crowded is set for a run in which so many steps did work that the quick ones are folded too.
	crowded bool
	cuts    phrase.Cuts

	// What the footnotes must explain: something was folded, or a step's time was marked.
	folded, marked bool
}

// The terminal's codes for colours.
const (
	green   = "\x1b[32m"
	yellow  = "\x1b[33m"
	boldRed = "\x1b[1;31m"
	reset   = "\x1b[0m"
)

var verdictColours = map[string]string{
	"PASS":     green,
	"pass":     green,
	"FAIL":     boldRed,
	"ERROR":    boldRed,
	"error:":   boldRed,
	"warning:": yellow,
}

// line prints exactly one line, whatever its arguments hold.
func (p *printer) line(format string, args ...any) {
	line := phrase.Escape(fmt.Sprintf(format, args...))
	line = phrase.Inert(strings.TrimRight(line, " "))

	if p.colour {
		line = colourVerdict(line)
	}
	fmt.Fprintln(p.out, line)
}

// colourVerdict colours a line's first word, if that is a verdict.
func colourVerdict(line string) string {
	word, _, _ := strings.Cut(strings.TrimLeft(line, " "), " ")
	colour, ok := verdictColours[word]
	if !ok {
		return line
	}
	return strings.Replace(line, word, colour+word+reset, 1)
}

func (p *printer) problem(indent, severity string, mistake report.Problem) {
	first, rest, _ := strings.Cut(problem.Line(mistake), "\n")
	p.line("%s%s: %s", indent, severity, first)
	for _, line := range phrase.Lines(rest) {
		p.line("%s%s", indent, line)
	}

	for _, line := range phrase.Lines(mistake.Excerpt) {
		p.line("%s  │ %s", indent, line)
	}
}

// table prints rows in columns. The alignment has an l or an r for each column.
func (p *printer) table(indent, alignment string, rows [][]string) {
	// Escaping makes a cell wider, so it comes before the measuring.
	widths := make([]int, len(alignment))
	for _, row := range rows {
		for i := range row {
			row[i] = phrase.Escape(row[i])
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}

	for _, row := range rows {
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell))
			if alignment[i] == 'r' {
				row[i] = padding + cell
			} else {
				row[i] = cell + padding
			}
		}
		p.line("%s%s", indent, strings.Join(row, "  "))
	}
}

// section prints a table under a title, unless it has only its row of headings.
func (p *printer) section(title, alignment string, rows [][]string) {
	if len(rows) <= 1 {
		return
	}

	p.line("")
	p.line("%s", title)
	p.table("  ", alignment, rows)
}
