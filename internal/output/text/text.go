// Package text renders results for a terminal or a log.
package text

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Write renders any document of package report, or a list of problems.
func Write(w io.Writer, document any) error {
	p := &printer{out: bufio.NewWriter(w), colour: Terminal(w) && os.Getenv("NO_COLOR") == ""}
	switch d := document.(type) {
	case *report.Run:
		p.run(d)
	case *report.Plan:
		p.plan(d)
	case *report.Pins:
		p.pins(d)
	case *report.Size:
		p.size(d)
	case *report.Diff:
		p.diff(d)
	case *report.Prune:
		p.prune(d)
	case *report.Comparison:
		p.comparison(d)
	case *report.Repro:
		p.repro(d)
	case problem.List:
		for _, mistake := range d {
			p.problem("", "error", mistake)
		}
	default:
		return fmt.Errorf("%T has no text form", document)
	}
	return p.out.Flush()
}

// String renders a document without colour.
func String(document any) string {
	var out strings.Builder
	if err := Write(&out, document); err != nil {
		return err.Error()
	}
	return out.String()
}

// Terminal reports whether w can take colours and cursor movements.
func Terminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

type printer struct {
	out    *bufio.Writer
	colour bool
}

var colours = map[string]string{"PASS": "32", "pass": "32", "FAIL": "1;31", "ERROR": "1;31", "error:": "1;31", "warning:": "33"}

// line prints one line, whatever its arguments hold. A verdict at its start gets a colour.
func (p *printer) line(format string, args ...any) {
	line := phrase.Inert(strings.TrimRight(phrase.Escape(fmt.Sprintf(format, args...)), " "))
	if word, _, _ := strings.Cut(strings.TrimLeft(line, " "), " "); p.colour && colours[word] != "" {
		line = strings.Replace(line, word, "\x1b["+colours[word]+"m"+word+"\x1b[0m", 1)
	}
	fmt.Fprintln(p.out, line)
}

// quote prints text that came from a file or a program.
func (p *printer) quote(indent, text string) {
	for _, line := range phrase.Lines(text) {
		p.line("%s│ %s", indent, line)
	}
}

func (p *printer) problem(indent, severity string, mistake report.Problem) {
	first, rest, _ := strings.Cut(problem.Line(mistake), "\n")
	p.line("%s%s: %s", indent, severity, first)
	for _, line := range phrase.Lines(rest) {
		p.line("%s%s", indent, line)
	}
	p.quote(indent+"  ", mistake.Excerpt)
}

// table aligns rows. The alignment has an l or an r for each column.
func (p *printer) table(indent, alignment string, rows [][]string) {
	widths := make([]int, len(alignment))
	for _, row := range rows {
		for i := range row {
			row[i] = phrase.Escape(row[i])
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			if padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)); alignment[i] == 'r' {
				row[i] = padding + cell
			} else {
				row[i] = cell + padding
			}
		}
		p.line("%s%s", indent, strings.Join(row, "  "))
	}
}

// How many characters a line has room for. The other formats have the whole text.
const (
	instructionWidth = 72
	evidenceWidth    = 100
)
