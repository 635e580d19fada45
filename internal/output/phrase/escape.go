package phrase

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out whatever could move a cursor, reorder text or start a line, and any byte that is not UTF-8.
func Escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		text = text[size:]

		invalid := r == utf8.RuneError && size == 1
		if invalid || !unicode.IsGraphic(r) {
			quoted := strconv.QuoteToASCII(character)
			character = quoted[1 : len(quoted)-1]
		}
		out.WriteString(character)
	}
	return out.String()
}

// Lines splits a log or an excerpt into escaped lines.
func Lines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		line = strings.ReplaceAll(line, "\t", "    ")
		lines = append(lines, Escape(line))
	}
	return lines
}

// Shorten cuts a text to a number of characters.
func Shorten(text string, length int) string {
	if utf8.RuneCountInString(text) <= length {
		return text
	}
	return string([]rune(text)[:length-1]) + "…"
}

// Tail gives the last lines of a log, each cut to a readable length.
func Tail(log string, count int) string {
	lines := strings.Split(strings.TrimRight(log, "\r\n"), "\n")
	lines = lines[max(0, len(lines)-count):]

	for i, line := range lines {
		// A progress bar draws itself again and again on one line, and only its last state is worth showing.
		line = strings.TrimRight(line, "\r")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		lines[i] = Shorten(line, 400)
	}
	return strings.Join(lines, "\n")
}

// Inert keeps a CI runner from taking a line of a log for a command. GitHub's obeys "::" after leading spaces, and the
// older "##[" anywhere.
func Inert(line string) string {
	if strings.HasPrefix(strings.TrimSpace(line), "::") {
		line = strings.Replace(line, "::", `\x3a:`, 1)
	}
	return strings.ReplaceAll(line, "##[", `#\x23[`)
}
