package secretscan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const mask = "***"

// Redact takes out of a text all that InCommand would find, and what a Scanner would find in a file that the text writes.
//
// Give it a text whole, since a private key has many lines. Each line stays a line, so their numbers still hold.
func Redact(text string) string {
	secrets := slices.Concat(secretsIn(text), brokenKeysIn(text), credentialsIn(text))
	if len(secrets) == 0 {
		return text
	}

	var out strings.Builder
	done := 0
	for _, secret := range merge(secrets) {
		out.WriteString(text[done:secret.start])
		out.WriteString(lineContent.ReplaceAllString(text[secret.start:secret.end], mask))
		done = secret.end
	}
	out.WriteString(text[done:])
	return out.String()
}

var lineContent = regexp.MustCompile(`[^\r\n]+`)

// RedactValue is Redact for the value of a variable or a label, whose name may be all that marks it as a secret.
func RedactValue(name, value string) string {
	if isSecretSetting(name, value) {
		return mask
	}
	return Redact(value)
}

// merge puts spans in order, and joins those that touch.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })

	merged := spans[:1]
	for _, next := range spans[1:] {
		last := &merged[len(merged)-1]
		if next.start <= last.end {
			last.end = max(last.end, next.end)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

const keyHeader = `[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`

var (
	// interruptedKey has other text between its lines, as when each has its own echo, or a log's prefix.
	interruptedKey = regexp.MustCompile(`BEGIN ` + keyHeader + `(?s:.{0,300}?)[A-Za-z0-9+/]{60}`)
	// headlessKey is what the last lines of a log have of one.
	headlessKey = regexp.MustCompile(`(?m)((?:^[A-Za-z0-9+/=]+\r?\n)+)-----END ` + keyHeader)
)

// brokenKeysIn gives the private keys that a program could not read as they stand, but a person could put together.
func brokenKeysIn(text string) []span {
	if !strings.Contains(text, "PRIVATE KEY") {
		return nil
	}

	keys := groupsIn(text, headlessKey, "")
	for _, match := range interruptedKey.FindAllStringIndex(text, -1) {
		keys = append(keys, keyBody(text, match[0]))
	}
	return keys
}
