// Package secretscan recognises private keys, tokens and credentials files. It names their kind, and never gives their text.
//
// A Scanner reads files. InCommand and InSetting read an image's config and history. Redact takes out of a text what
// any of them would find.
package secretscan

import (
	"regexp"
	"slices"
	"strings"
)

// A span is the part of a text that holds a secret.
type span struct {
	start, end int
	// kind is empty where the text may be a secret: likely enough to hide it, but not to fail a check.
	kind string
}

func (s span) contains(offset int) bool { return s.start <= offset && offset < s.end }

// secretsIn is the one source of both InCommand and Redact, so that nothing is found and then printed.
func secretsIn(text string) []span {
	return slices.Concat(tokensIn(text), urlPasswordsIn(text), headersIn(text), secretSettingsIn(text))
}

// InCommand gives the kind of the first secret in an instruction or a NAME=VALUE, or "". It skips the allowed names.
func InCommand(text string, allowed []string) string {
	exempt := settingsIn(text, func(name string) bool { return slices.Contains(allowed, name) })

	for _, secret := range secretsIn(text) {
		isExempt := slices.ContainsFunc(exempt, func(s setting) bool { return s.certain && s.value.contains(secret.start) })
		if secret.kind != "" && !isExempt {
			return secret.kind
		}
	}
	return ""
}

// InSetting gives the kind of secret that a variable or a label holds, or "".
func InSetting(name, value string) string {
	if kind := InCommand(value, nil); kind != "" {
		return kind
	}
	if isSecretSetting(name, value) {
		return valueFor(name)
	}
	return ""
}

// A value that starts with $ names a variable.
const urlPassword = `://([^\s/:@]+:[^\s/@$][^\s/@]*)@`

var urlPasswords = regexp.MustCompile(urlPassword)

func urlPasswordsIn(text string) []span {
	if !hasURLWithUser(text) {
		return nil
	}
	return groupsIn(text, urlPasswords, "a password in a URL")
}

// hasURLWithUser spares the pattern a long log of downloads.
func hasURLWithUser(text string) bool {
	for afterScheme := range strings.SplitSeq(text, "://") {
		if end := strings.IndexAny(afterScheme, "/@ \n"); end >= 0 && afterScheme[end] == '@' {
			return true
		}
	}
	return false
}

var authorization = regexp.MustCompile(`(?i)authorization: *(?:basic|bearer|token) +([\w+/=.~-]{16,})`)

func headersIn(text string) []span {
	// Logs are long, and this is many times quicker than the pattern.
	if !containsAny(text, "uthorization:", "UTHORIZATION:") {
		return nil
	}

	headers := groupsIn(text, authorization, "an Authorization header")
	return slices.DeleteFunc(headers, func(s span) bool { return isPlaceholder(text[s.start:s.end]) })
}

// groupsIn gives what a pattern's groups capture, wherever it matches.
func groupsIn(text string, pattern *regexp.Regexp, kind string) []span {
	var spans []span
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		for group := range slices.Chunk(match[2:], 2) {
			if group[0] >= 0 {
				spans = append(spans, span{group[0], group[1], kind})
			}
		}
	}
	return spans
}

// isPlaceholder knows what documentation writes for a token.
func isPlaceholder(text string) bool {
	return containsAny(strings.ToLower(text), "example", "xxxxxx", "000000", "abcdefg", "1234567")
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
