// Package output writes a document of package report in one of its formats.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/layerproof/layerproof/internal/output/annotations"
	"github.com/layerproof/layerproof/internal/output/html"
	"github.com/layerproof/layerproof/internal/output/junit"
	"github.com/layerproof/layerproof/internal/output/markdown"
	"github.com/layerproof/layerproof/internal/output/text"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Formats lists those that a document has. The first two are always text and json.
func Formats(document any) []string {
	switch document.(type) {
	case *report.Run:
		return []string{"text", "json", "markdown", "html", "junit"}
	case *report.Comparison:
		return []string{"text", "json", "markdown", "html"}
	case *report.Size:
		return []string{"text", "json", "html"}
	}
	return []string{"text", "json"}
}

// Check refuses a format that a document lacks, so that the mistake is found before the work is done.
func Check(format string, document any) error {
	if formats := Formats(document); !slices.Contains(formats, format) {
		return fmt.Errorf("--format %s is not known here (%s)", format, problem.Hint(format, formats))
	}
	return nil
}

// Write renders a document.
func Write(w io.Writer, format string, document any) error {
	if err := Check(format, document); err != nil {
		return err
	}
	switch format {
	case "json":
		return JSON(w, document)
	case "markdown":
		return markdown.Write(w, document, markdown.CommentLimit)
	case "html":
		return html.Write(w, document)
	case "junit":
		return junit.Write(w, document.(*report.Run))
	}
	return text.Write(w, document)
}

// JSON indents a value, and leaves && and < as they were written.
func JSON(w io.Writer, value any) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(value)
}

// Stored renders the JSON of a run or a comparison again. It has two more formats for CI: summary is Markdown with a job
// summary's larger limit, and github is annotations, whose files are beneath the prefix.
func Stored(w io.Writer, name string, data []byte, format, prefix string) error {
	var marks struct {
		Version             int
		Started, Conditions json.RawMessage
	}
	var document any = &report.Run{}
	err := json.Unmarshal(data, &marks)
	if marks.Conditions != nil {
		document = &report.Comparison{}
	}
	if err != nil || marks.Version != report.Version || marks.Started == nil && marks.Conditions == nil || json.Unmarshal(data, document) != nil {
		return fmt.Errorf("%s is not a report of version %d; give the report.json or compare.json of an output folder", name, report.Version)
	}
	if run, ok := document.(*report.Run); ok && format == "github" {
		return annotations.Write(w, run, prefix)
	}
	if format == "summary" {
		return markdown.Write(w, document, markdown.SummaryLimit)
	}
	return Write(w, format, document)
}
