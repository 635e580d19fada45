// Package markdown renders results for a pull request or a job summary on GitHub.
//
// Text from a project or an image only ever stands in code. A backslash would stop Markdown's own syntax, but not
// GitHub's mentions, references and emoji, which it looks for afterwards in everything that is not code.
package markdown

import (
	"fmt"
	"io"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

// GitHub's limits, in bytes. That of a comment is in characters, so a count of bytes errs on the safe side.
const (
	CommentLimit = 65536
	SummaryLimit = 1 << 20
)

// Write renders a *report.Run or a *report.Comparison in at most limit bytes, and says what it had to leave out.
// It fails, and writes nothing, if the limit leaves no room to give the verdict.
func Write(w io.Writer, document any, limit int) error { return write(w, document, limit, false) }

// WriteVerbose is Write with nothing folded.
func WriteVerbose(w io.Writer, document any, limit int) error { return write(w, document, limit, true) }

func write(w io.Writer, document any, limit int, verbose bool) error {
	p := &page{verbose: verbose, cuts: phrase.NewCuts(phrase.Instructions(document), instructionWidth)}
	switch d := document.(type) {
	case *report.Run:
		p.run(d)
	case *report.Comparison:
		p.comparison(d)
	default:
		return fmt.Errorf("%T has no Markdown form", document)
	}

	text := p.fit(limit)
	if len(text) > limit {
		return fmt.Errorf("a limit of %d bytes leaves no room for the verdict; it takes %d", limit, len(text))
	}

	_, err := io.WriteString(w, text)
	return err
}
