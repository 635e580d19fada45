package module

import (
	"io"
	"strings"

	"github.com/layerproof/layerproof/internal/output"
)

// Writer renders documents as package output does, for a reader who has Dagger's flags.
type Writer struct {
	// Unfold is the command line's --verbose, a name that Dagger has taken.
	Unfold bool
}

// Write renders a document of package report in the named format.
func (w Writer) Write(out io.Writer, format string, document any) error {
	var rendered strings.Builder
	if err := (output.Options{Verbose: w.Unfold}).Write(&rendered, format, document); err != nil {
		return err
	}

	_, err := io.WriteString(out, withUnfold(rendered.String()))
	return err
}

// Text renders a document as text.
func (w Writer) Text(document any) string {
	var out strings.Builder
	if err := w.Write(&out, "text", document); err != nil {
		return err.Error()
	}
	return out.String()
}

// Stored renders the JSON of a run or a comparison again.
func (w Writer) Stored(data, format, prefix string) (string, error) {
	var rendered strings.Builder
	err := output.Options{Verbose: w.Unfold}.Stored(&rendered, "the file", []byte(data), format, prefix)
	return withUnfold(rendered.String()), err
}

// withUnfold rewords the footnote of a text that has folded parts.
func withUnfold(text string) string {
	return strings.ReplaceAll(text, "\n--verbose shows ", "\n--unfold shows ")
}
