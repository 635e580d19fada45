// Package problem is the error for mistakes that have a place in a file. Several can be reported together.
package problem

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/moby/buildkit/util/suggest"

	"github.com/layerproof/layerproof/report"
)

// List is one or more mistakes.
type List []report.Problem

// At makes the error for one mistake. A line of 0 stands for the whole file.
func At(file string, line int, format string, args ...any) List {
	return List{{File: file, Line: line, Message: fmt.Sprintf(format, args...)}}
}

// Of gives the mistakes in err, which is one without a place unless it holds a List.
func Of(err error) List {
	if err == nil {
		return nil
	}
	l, ok := errors.AsType[List](err)
	if !ok {
		return List{{Message: err.Error()}}
	}
	joined, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err)
	if !ok {
		return l
	}
	var all List
	for _, part := range joined.Unwrap() {
		all.Add(part)
	}
	return all
}

// most is how many mistakes Add keeps. A file with more is of the wrong kind, and nobody reads them all.
const most = 200

// Add appends the mistakes in err that the list does not have yet.
func (l *List) Add(err error) {
	for _, p := range Of(err) {
		switch {
		case len(*l) > most:
			return
		case slices.Contains(*l, p):
		case len(*l) == most:
			*l = append(*l, report.Problem{Message: "there are more mistakes, which will be shown once these are mended"})
		default:
			*l = append(*l, p)
		}
	}
}

// Err is nil for an empty list.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	return l
}

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = Line(p)
		if p.Excerpt != "" {
			lines[i] += "\n" + strings.TrimRight(p.Excerpt, "\n")
		}
	}
	return strings.Join(lines, "\n")
}

// Line gives "file:line: message", less what is not known.
func Line(p report.Problem) string {
	if p.File == "" {
		return p.Message
	}
	return Place(p.File, p.Line) + ": " + p.Message
}

// Place gives "file:line", or the file alone for line 0.
func Place(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// Excerpt gives a line of a text and its neighbours, numbered.
func Excerpt(text string, line int) string {
	var out strings.Builder
	n := 0
	for l := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if n++; n < line-2 || n > line+2 {
			continue
		}
		mark := " "
		if n == line {
			mark = ">"
		}
		fmt.Fprintf(&out, "%s %4d | %.200s\n", mark, n, strings.TrimRight(l, "\r\n"))
	}
	return out.String()
}

// Hint names the choice that a word is probably a slip for, or else lists the choices.
func Hint(word string, choices []string) string {
	near, _ := suggest.Search(word, choices, false)
	// The suggestion comes in the word's own case, and what is to be written is the choice.
	for _, c := range choices {
		if strings.EqualFold(c, word) || strings.EqualFold(c, near) {
			return fmt.Sprintf("did you mean %q?", c)
		}
	}
	if len(choices) == 0 {
		return "there are none"
	}
	return "expected one of: " + strings.Join(choices, ", ")
}

// Cause strips the operation and the path from a file error, for a message that names the file its own way.
func Cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// ByLine orders the mistakes of one file.
func ByLine(a, b report.Problem) int { return a.Line - b.Line }
