package plan

import (
	"io"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/layerproof/layerproof/internal/image/secretscan"
)

const mask = "***"

// Redacted gives the Dockerfile's text for a report, without the secrets that are written in it. Every line keeps its
// number.
func (in Input) Redacted() string {
	d, _ := parse(in) // a Dockerfile with a mistake is quoted too
	return d.redacted()
}

// secrets are the values that a Dockerfile shows to be secret by what it assigns them to. They are hidden wherever
// they stand, since the name that gives one away may be on another line.
type secrets struct {
	values []string // the longest first, since one may hold another
}

// shortestPart is the least length of a variable that is hidden for being part of a secret. A shorter one, such as a
// port or a version, would be hidden in many innocent places.
const shortestPart = 6

// learn notes a value if it is a secret under its name, and those of its parts that make it one.
func (s *secrets) learn(name, value string, parts ...string) {
	shown := secretscan.RedactValue(name, value)
	if shown == value {
		return
	}

	if shown == mask {
		s.add(value)
	}
	for _, part := range parts {
		if len(part) >= shortestPart && !strings.Contains(shown, part) {
			s.add(part)
		}
	}
}

// learnWritten notes the secrets of an ENV or a LABEL as they are written, with their quotes and escapes.
func (s *secrets) learnWritten(instruction *parser.Node) {
	if !strings.EqualFold(instruction.Value, command.Env) && !strings.EqualFold(instruction.Value, command.Label) {
		return
	}

	// The parser gives a name, a value and a separator for each pair.
	var words []string
	for n := instruction.Next; n != nil; n = n.Next {
		words = append(words, n.Value)
	}
	for ; len(words) >= 3; words = words[3:] {
		s.learn(words[0], words[1])
	}
}

func (s *secrets) add(value string) {
	if strings.Contains(value, "\n") {
		for line := range strings.Lines(value) {
			line = strings.TrimSpace(line)
			if len(line) >= shortestPart {
				s.add(line) // hiding it whole would move the lines below
			}
		}
		return
	}

	at, known := slices.BinarySearchFunc(s.values, value, func(a, b string) int {
		if len(a) != len(b) {
			return len(b) - len(a)
		}
		return strings.Compare(a, b)
	})
	if !known {
		s.values = slices.Insert(s.values, at, value)
	}
}

// redact takes the secrets out of a text, and keeps its lines.
func (s *secrets) redact(text string) string {
	for _, value := range s.values {
		text = hideWord(text, value)
	}
	return secretscan.Redact(text)
}

// hideWord leaves the word where it is part of a longer one, as the password "postgres" is of "postgresql". To hide
// it there would tell what it is.
func hideWord(text, word string) string {
	isAlphanumeric := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, word)
		out.WriteString(before)
		if !found {
			return out.String()
		}

		if isAlphanumeric(utf8.DecodeLastRuneInString(before)) || isAlphanumeric(utf8.DecodeRuneInString(after)) {
			out.WriteString(word)
		} else {
			out.WriteString(mask)
		}
		text = after
	}
}

func (d *dockerfile) redact() string {
	lines := strings.Split(d.secrets.redact(string(d.input.Dockerfile)), "\n")
	for _, instruction := range d.instructions {
		own := lines[instruction.StartLine-1 : min(instruction.EndLine, len(lines))]
		// Its here-documents come last, each with the line that ends it.
		for _, document := range slices.Backward(instruction.Heredocs) {
			start := max(0, len(own)-1-strings.Count(document.Content, "\n"))
			hideCredentialsFile(own[start:len(own)-1], instruction.Original, document.Name)
			own = own[:start]
		}
		d.hideAcrossLines(own, instruction.Original)
	}
	return strings.Join(lines, "\n")
}

// hideCredentialsFile hides a here-document that is a secret for where it goes, as a .netrc is. Any word of the
// instruction may be that file, or its folder.
func hideCredentialsFile(lines []string, instruction, name string) {
	content := strings.ReplaceAll(strings.Join(lines, "\n")+"\n", "\r\n", "\n")
	isSecretAt := func(file string) bool {
		scanner := secretscan.NewScanner(path.Join("/", file))
		_, _ = io.WriteString(scanner, content) // a scanner takes everything
		return scanner.Found() != ""
	}

	words := strings.FieldsFunc(instruction, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'<>;&|`, r) })
	if slices.ContainsFunc(words, func(word string) bool { return isSecretAt(word) || isSecretAt(path.Join(word, name)) }) {
		for i := range lines {
			lines[i] = mask
		}
	}
}

// hideAcrossLines puts an instruction on its first line, if it has a secret that no single line shows.
func (d *dockerfile) hideAcrossLines(lines []string, joined string) {
	if len(lines) < 2 {
		return
	}

	redacted := d.secrets.redact(joined)
	if redacted == joined || withoutLayout(strings.Join(lines, "")) == withoutLayout(redacted) {
		return
	}
	clear(lines)
	lines[0] = redacted
}

// withoutLayout drops the spaces, and the characters that may continue a line.
func withoutLayout(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '\\' || r == '`' {
			return -1
		}
		return r
	}, text)
}
