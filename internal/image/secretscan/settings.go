package secretscan

import (
	"regexp"
	"slices"
	"strings"
)

// secretName matches the names that mark a value as a secret, whatever its format.
var secretName = regexp.MustCompile(`(?i)(?:` + strings.Join([]string{
	`token|secret|password|passwd|passphrase`,
	`(?:api|access|secret|private|master|encryption)[_-]?key`,
	`secret_key_base`,
	// These end other names too: PWD is a folder, and GIT_ASKPASS a program.
	`(?:^|[_.-]|ssh|db|store|key)pass`,
	`[_.-](?:pwd|pw|pat)`,
	`(?:^|_)_auth|rediscli_auth`,
}, "|") + `)$`)

// secretNameEnds has the end of each name that secretName matches.
var secretNameEnds = []string{"token", "secret", "password", "passwd", "passphrase", "key", "base", "pass", "pwd", "pw", "pat", "auth"}

func isSecretName(name string) bool {
	// A log can have a million names, and this is many times quicker than the pattern.
	lower := strings.ToLower(name)
	mayBe := slices.ContainsFunc(secretNameEnds, func(end string) bool { return strings.HasSuffix(lower, end) })
	return mayBe && secretName.MatchString(name)
}

var (
	// packageName and pinnedVersion tell an install argument, such as passwd=1:4.13 or tiktoken==0.12.0.
	packageName   = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)
	pinnedVersion = regexp.MustCompile(`^(?:=\d|~?(?:\d+:)?\d+\.[\d*]+(?:[.+~_-][\w.+~*-]*)?\W*$)`)

	// reference is a value that only says where a secret is: a path, a variable, a command or a URL.
	reference = regexp.MustCompile("^(?:[/$`]|~/|\\.\\.?/|\\\\\\$|https?://[^\\s@?]*$)")
)

// switches are values that turn a setting on or off.
var switches = []string{"disabled", "required", "optional"}

// isSecretSetting goes by the name, for a secret without a known format.
func isSecretSetting(name, value string) bool {
	const shortestSecret = 8

	value = strings.Trim(strings.TrimPrefix(value, `\"`), `"'`)
	switch {
	case len(value) < shortestSecret, !isSecretName(name):
		return false
	case packageName.MatchString(name) && pinnedVersion.MatchString(value):
		return false
	}
	return !reference.MatchString(value) && !isPlaceholder(value) && !slices.Contains(switches, strings.ToLower(value))
}

func valueFor(name string) string { return "a value for " + name }

func secretSettingsIn(text string) []span {
	var secrets []span
	for _, s := range settingsIn(text, isSecretName) {
		if !isSecretSetting(s.name, text[s.value.start:s.value.end]) {
			continue
		}
		if s.certain {
			s.value.kind = valueFor(s.name)
		}
		secrets = append(secrets, s.value)
	}
	return secrets
}

// A setting is one reading of where a name's value ends. An image's history drops quotation marks, so there can be two.
type setting struct {
	name  string
	value span
	// certain is false where the words after a space may be a command, as in `TOKEN=x make all`.
	certain bool
}

// settingsIn gives the values that a text has for some names.
func settingsIn(text string, wanted func(name string) bool) []setting {
	settings := oldStyleSettingsIn(text, wanted)

	for from := 0; ; {
		offset := strings.IndexByte(text[from:], '=')
		if offset < 0 {
			return settings
		}
		equals := from + offset
		from = equals + 1

		nameStart := equals
		for nameStart > 0 && isInName(text[nameStart-1]) {
			nameStart--
		}
		if wanted(text[nameStart:equals]) {
			settings = append(settings, readAssignment(text, nameStart, equals)...)
		}
	}
}

func isInName(b byte) bool { return isAlphanumeric(b) || b == '_' || b == '.' || b == '-' }

var (
	quotedValue = regexp.MustCompile(`^(?s:"(?:\\.|[^"\\])*"|'[^']*'|\\".*?\\")`)
	wordValue   = regexp.MustCompile(`^(?:\\ |\S)*`)

	// declaration matches a line up to one of the names that it declares.
	declaration = regexp.MustCompile(`^(?:.*#\(nop\))?\s*(?:ENV|ARG|LABEL) `)
	// runArguments is how the history starts a RUN that had build arguments. Its shell follows them.
	runArguments = regexp.MustCompile(`^(?:RUN )?\|\d+ `)
	// endOfWords is what follows a value that has spaces and no quotation marks.
	endOfWords = regexp.MustCompile(`\s+[\w.-]+=| /bin/\w*sh | # buildkit|[ \t]*\\?\r?(?:\n|$)`)
)

// readAssignment reads the value of a NAME=VALUE.
func readAssignment(text string, nameStart, equals int) []setting {
	name, start := text[nameStart:equals], equals+1
	reading := func(length int, certain bool) setting {
		return setting{name, span{start: start, end: start + length}, certain}
	}

	rest := text[start:]
	if quoted := quotedValue.FindString(rest); quoted != "" {
		return []setting{reading(len(quoted), true)}
	}
	word := wordValue.FindString(rest)
	if word == "" {
		return nil
	}
	readings := []setting{reading(len(word), true)}

	before := text[strings.LastIndexByte(text[:nameStart], '\n')+1 : nameStart]
	end := endOfWords.FindStringIndex(rest)[0]
	isArgument := runArguments.MatchString(before) && !strings.Contains(before, " /bin/")

	switch {
	case declaration.MatchString(before):
		return append(readings, reading(end, true))
	case isArgument:
		return append(readings, reading(end, strings.Contains(rest, " /bin/")))
	case before == "":
		return append(readings, reading(end, false))
	case strings.HasSuffix(before, `"`), strings.HasSuffix(before, `'`):
		inQuotes, _, _ := strings.Cut(rest[:end], before[len(before)-1:])
		return append(readings, reading(len(inQuotes), false))
	}
	return readings
}

// oldStyleSetting is `ENV NAME value`, whose value is the rest of the instruction. In a message, other words come first.
var oldStyleSetting = regexp.MustCompile(
	`(?m)(?:^[ \t]*(?i:(?:onbuild[ \t]+)?(?:env|label))|\b(?:ENV|LABEL))` + gap + `([\w.-]+)` + gap + `((?:` + continuation + `|[^\r\n])+)`)

const (
	continuation = "[\\\\`][ \t]*\r?\n"
	gap          = `(?:[ \t]|` + continuation + `)+`
)

func oldStyleSettingsIn(text string, wanted func(name string) bool) []setting {
	// Logs are long, and this is many times quicker than the pattern.
	if !containsAny(strings.ToLower(text), "env ", "env\t", "label ", "label\t") {
		return nil
	}

	var settings []setting
	for _, match := range oldStyleSetting.FindAllStringSubmatchIndex(text, -1) {
		if name := text[match[2]:match[3]]; wanted(name) {
			settings = append(settings, setting{name, span{start: match[4], end: match[5]}, true})
		}
	}
	return settings
}
