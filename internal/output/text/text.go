// Package text renders results for a terminal or a log.
package text

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Write renders any document of package report, or a list of problems. It folds cached steps and passing checks.
func Write(w io.Writer, document any) error { return write(w, document, false) }

// WriteVerbose is Write with nothing folded.
func WriteVerbose(w io.Writer, document any) error { return write(w, document, true) }

func write(w io.Writer, document any, verbose bool) error {
	p := &printer{
		out:     bufio.NewWriter(w),
		colour:  Terminal(w) && os.Getenv("NO_COLOR") == "",
		verbose: verbose,
		cuts:    phrase.NewCuts(phrase.Instructions(document), instructionWidth),
	}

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
	case *report.Doctor:
		p.doctor(d)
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
