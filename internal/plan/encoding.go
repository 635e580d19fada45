package plan

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/layerproof/layerproof/internal/problem"
)

// checkIsText refuses a file of which the parser would make nonsense, and whose real fault it would not name.
func checkIsText(in Input) error {
	if bytes.IndexByte(in.Dockerfile, 0) >= 0 {
		return problem.At(in.File, 0, "is UTF-16 or binary, which no builder reads; save it as UTF-8")
	}

	text := bytes.TrimSpace(in.Dockerfile)
	if bytes.ContainsRune(text, '\r') && !bytes.ContainsRune(text, '\n') {
		return problem.At(in.File, 0, "lines end in CR alone, so they are read as one line; save the file with LF or CRLF line ends")
	}
	return nil
}

// badText says where the bytes are that are not UTF-8, once the converter has failed on them. It gives nil if it finds
// none.
func (d *dockerfile) badText() error {
	isBad := func(document parser.Heredoc) bool { return !utf8.ValidString(document.Content) }
	mistakes := d.badLines(func(instruction *parser.Node) bool {
		isRun := strings.EqualFold(instruction.Value, command.Run)
		return !utf8.ValidString(instruction.Original) || isRun && slices.ContainsFunc(instruction.Heredocs, isBad)
	})

	for _, name := range slices.Sorted(maps.Keys(d.input.Args)) {
		if !utf8.ValidString(d.input.Args[name]) {
			mistakes.Add(d.errorf(0, "the value of the build argument %s is not UTF-8, which is all that a builder takes; give it as UTF-8", name))
		}
	}
	return mistakes.Err()
}

// garbledText warns of the bytes that the converter replaces without failing, as in an ENV or a LABEL.
func (d *dockerfile) garbledText() problem.List {
	return d.badLines(func(instruction *parser.Node) bool { return !utf8.ValidString(instruction.Original) })
}

// lexable gives the Dockerfile with the bad bytes already replaced, in the instructions that are expanded whole.
// BuildKit's lexer would replace them too, but it prints a line on stderr for each.
func (d *dockerfile) lexable() []byte {
	if utf8.Valid(d.input.Dockerfile) {
		return d.input.Dockerfile
	}

	lines := strings.Split(string(d.input.Dockerfile), "\n")
	for first, instruction := range d.instructions {
		switch strings.ToLower(instruction.Value) {
		case command.Env, command.Label, command.User, command.Volume, command.Workdir:
			for line := first; line <= min(instruction.EndLine, len(lines)); line++ {
				lines[line-1] = replaceBadBytes(lines[line-1])
			}
		}
	}
	return []byte(strings.Join(lines, "\n"))
}

// replaceBadBytes puts U+FFFD for each byte that is not UTF-8. strings.ToValidUTF8 would put one for a whole run.
func replaceBadBytes(text string) string { return string([]rune(text)) }

// badLines lists the lines of some instructions that are not UTF-8. In a comment between them, that does no harm.
func (d *dockerfile) badLines(matters func(*parser.Node) bool) problem.List {
	var found problem.List
	lines := bytes.Split(d.input.Dockerfile, []byte("\n"))
	for _, first := range slices.Sorted(maps.Keys(d.instructions)) {
		instruction := d.instructions[first]
		if !matters(instruction) {
			continue
		}

		for line := first; line <= min(instruction.EndLine, len(lines)); line++ {
			if bad, ok := firstBadByte(lines[line-1]); ok {
				found.Add(d.errorf(line, "the byte 0x%02X is not UTF-8, which is all that a builder takes; save the file as UTF-8, not as Latin-1 or Windows-1252", bad))
			}
		}
	}
	return found
}

func firstBadByte(text []byte) (byte, bool) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			return text[0], true
		}
		text = text[size:]
	}
	return 0, false
}
