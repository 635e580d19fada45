package html

import (
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

// sourceLine is a line of a Dockerfile, and the step that starts on it.
type sourceLine struct {
	Number        int
	Keyword, Rest string
	Comment       bool
	Step          *report.Step
}

// keyword only picks what to set in bold, so it need not know where an instruction ends.
var keyword = regexp.MustCompile(`^(?:ADD|ARG|CMD|COPY|ENTRYPOINT|ENV|EXPOSE|FROM|HEALTHCHECK|LABEL|ONBUILD|RUN|SHELL|STOPSIGNAL|USER|VOLUME|WORKDIR)\b`)

// listing sets each step beside its line. A step that shares a line, or whose line is not in the text, gets a row
// with its own instruction, so that no figure is lost.
func listing(img report.Image) []sourceLine {
	// This drops a byte order mark, and leaves any other odd byte for Lines to spell out. It cannot fail on a string.
	source, _, _ := transform.String(unicode.BOMOverride(transform.Nop), img.Dockerfile)
	text := phrase.Lines(source)

	onLine := map[int][]*report.Step{}
	var elsewhere []sourceLine
	for i := range img.Steps {
		s := &img.Steps[i]
		if s.Line >= 1 && s.Line <= len(text) {
			onLine[s.Line] = append(onLine[s.Line], s)
		} else {
			elsewhere = append(elsewhere, newSourceLine(s.Line, s.Instruction, s))
		}
	}

	var rows []sourceLine
	for i, line := range text {
		number := i + 1
		steps := onLine[number]
		if len(steps) == 0 {
			rows = append(rows, newSourceLine(number, line, nil))
			continue
		}

		rows = append(rows, newSourceLine(number, line, steps[0]))
		for _, s := range steps[1:] {
			rows = append(rows, newSourceLine(number, s.Instruction, s))
		}
	}
	return append(rows, elsewhere...)
}

func newSourceLine(number int, text string, step *report.Step) sourceLine {
	word := keyword.FindString(text)
	return sourceLine{
		Number:  number,
		Keyword: word,
		Rest:    text[len(word):],
		Comment: strings.HasPrefix(strings.TrimSpace(text), "#"),
		Step:    step,
	}
}
