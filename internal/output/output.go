// Package output writes a document of package report in one of its formats. Each format has a package beneath this one,
// and a row in the table of formats. Package outdir looks after the output folder.
package output

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/layerproof/layerproof/internal/output/html"
	"github.com/layerproof/layerproof/internal/output/junit"
	"github.com/layerproof/layerproof/internal/output/markdown"
	"github.com/layerproof/layerproof/internal/output/text"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// format is one way to write documents.
type format struct {
	// name is what --format takes.
	name string
	// accepts reports whether a document, which is a pointer to a type of package report, has this format.
	accepts func(document any) bool
	write   func(w io.Writer, document any) error
	// writeVerbose is set for a format that folds something.
	writeVerbose func(w io.Writer, document any) error
}

// Options say how documents are written.
type Options struct {
	// Verbose unfolds cached steps, passing checks and the ends of long lists.
	Verbose bool
}

// formats are in the order in which the help lists them.
var formats = []format{
	{name: "text", accepts: always, write: text.Write, writeVerbose: text.WriteVerbose},
	{name: "json", accepts: always, write: JSON},
	{name: "markdown", accepts: oneOf(is[report.Run], is[report.Comparison]), write: writeMarkdown, writeVerbose: writeVerboseMarkdown},
	{name: "html", accepts: oneOf(is[report.Run], is[report.Comparison], is[report.Size]), write: html.Write, writeVerbose: html.WriteVerbose},
	{name: "junit", accepts: is[report.Run], write: writeJUnit},
}

func always(any) bool { return true }

func is[T any](document any) bool {
	_, ok := document.(*T)
	return ok
}

func oneOf(tests ...func(document any) bool) func(document any) bool {
	return func(document any) bool {
		for _, test := range tests {
			if test(document) {
				return true
			}
		}
		return false
	}
}

func writeMarkdown(w io.Writer, document any) error {
	return markdown.Write(w, document, markdown.CommentLimit)
}

func writeVerboseMarkdown(w io.Writer, document any) error {
	return markdown.WriteVerbose(w, document, markdown.CommentLimit)
}

func writeJUnit(w io.Writer, document any) error {
	return junit.Write(w, document.(*report.Run))
}

// JSON indents a value, and leaves && and < as they were written.
func JSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Formats lists the formats that a document has. The first two are always text and json.
func Formats(document any) []string {
	var names []string
	for _, f := range formats {
		if f.accepts(document) {
			names = append(names, f.name)
		}
	}
	return names
}

// Folds reports whether Options.Verbose can make a difference to a document.
func Folds(document any) bool {
	return oneOf(is[report.Run], is[report.Plan], is[report.Comparison], is[report.Size], is[report.Prune])(document)
}

// Check refuses a format that a document lacks, so that the mistake is found before the work is done.
func Check(format string, document any) error {
	_, err := find(format, document)
	return err
}

// Write renders a document in the named format, with the default options.
func Write(w io.Writer, format string, document any) error {
	return Options{}.Write(w, format, document)
}

// Write renders a document in the named format.
func (o Options) Write(w io.Writer, format string, document any) error {
	f, err := find(format, document)
	if err != nil {
		return err
	}

	if o.Verbose && f.writeVerbose != nil {
		return f.writeVerbose(w, document)
	}
	return f.write(w, document)
}

func find(name string, document any) (format, error) {
	for _, f := range formats {
		if f.name == name && f.accepts(document) {
			return f, nil
		}
	}
	return format{}, fmt.Errorf("--format %s is not known here (%s)", name, problem.Hint(name, Formats(document)))
}
