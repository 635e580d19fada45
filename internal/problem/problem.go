// Package problem is the error for mistakes that have a place in a file. Several can be reported together.
package problem

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/layerproof/layerproof/report"
)

// List is one or more mistakes.
type List []report.Problem

// At makes the error for one mistake. A line of 0 stands for the whole file.
func At(file string, line int, format string, args ...any) List {
	return List{{File: file, Line: line, Message: fmt.Sprintf(format, args...)}}
}

// joined is what errors.Join makes.
type joined interface {
	error
	Unwrap() []error
}

// Of gives the mistakes in err. An error that holds no List counts as one mistake, without a place.
func Of(err error) List {
	if err == nil {
		return nil
	}

	first, ok := errors.AsType[List](err)
	if !ok {
		return List{{Message: err.Error()}}
	}
	several, ok := errors.AsType[joined](err)
	if !ok {
		return first
	}

	var all List
	for _, part := range several.Unwrap() {
		all.Add(part)
	}
	return all
}

// maxMistakes is how many mistakes Add keeps. A file with more is of the wrong kind, and nobody reads them all.
const maxMistakes = 200

// Add appends the mistakes in err that the list does not have yet.
func (l *List) Add(err error) {
	for _, p := range Of(err) {
		if len(*l) > maxMistakes {
			return
		}
		if slices.Contains(*l, p) {
			continue
		}

		if len(*l) == maxMistakes {
			p = report.Problem{Message: "there are more mistakes, which will be shown once these are mended"}
		}
		*l = append(*l, p)
	}
}

// Err is nil for an empty list.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	return l
}

// Error gives each mistake on a line, with its excerpt beneath.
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
	const neighbours = 2 // on each side

	text, _, _ = transform.String(unicode.BOMOverride(transform.Nop), text) // what cannot be decoded is not quoted

	var out strings.Builder
	number := 0
	for content := range strings.Lines(text) {
		number++
		if number < line-neighbours || number > line+neighbours {
			continue
		}

		mark := " "
		if number == line {
			mark = ">"
		}
		fmt.Fprintf(&out, "%s %4d | %.200s\n", mark, number, strings.TrimRight(content, "\r\n"))
	}
	return out.String()
}

// Hint names the choice that a word is probably a slip for, or else lists the choices.
func Hint(word string, choices []string) string {
	if len(choices) == 0 {
		return "there are none"
	}

	distance := func(choice string) int {
		return levenshtein.Distance(strings.ToLower(word), strings.ToLower(choice), nil)
	}
	nearest := slices.MinFunc(choices, func(a, b string) int { return distance(a) - distance(b) })

	const mostEdits = 2
	if distance(nearest) <= mostEdits {
		return fmt.Sprintf("did you mean %q?", nearest)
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
