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
		if r == utf8.RuneError && size == 1 || !unicode.IsGraphic(r) {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// Lines splits a log or an excerpt into escaped lines.
func Lines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, Escape(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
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
		// A progress bar draws itself again and again on one line.
		line = strings.TrimRight(line, "\r")
		lines[i] = Shorten(line[strings.LastIndexByte(line, '\r')+1:], 400)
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
