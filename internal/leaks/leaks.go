// Package leaks recognises private keys, tokens and credentials files. It names their kind, and never gives their text.
package leaks

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A format is a secret with a fixed start. Looking for those starts is some fifty times quicker than the patterns.
type format struct {
	kind, start string
	rest        *regexp.Regexp
}

func formatsOf(kind, starts, rest string) (formats []format) {
	for start := range strings.SplitSeq(starts, "|") {
		formats = append(formats, format{kind, start, regexp.MustCompile(`^` + rest)})
	}
	return formats
}

const privateKey = "a private key"

var formats = slices.Concat(
	// A header alone is in every library that reads keys, so a body must follow.
	formatsOf(privateKey, "PRIVATE KEY", `(?: BLOCK)?-----(?:\s|\\[rn])+(?:[\w-]+: [^\n]*\n\s*)*[A-Za-z0-9+/]{60}`),
	formatsOf("a GitHub token", "ghp_|gho_|ghu_|ghs_|ghr_", `[A-Za-z0-9]{36}\b`),
	formatsOf("a GitHub token", "github_pat_", `\w{82}\b`),
	formatsOf("a GitLab token", "glpat-", `[\w-]{20,}`),
	formatsOf("an npm token", "npm_", `[A-Za-z0-9]{36}\b`),
	formatsOf("a PyPI token", "pypi-AgE", `[\w-]{50,}`),
	formatsOf("an AWS access key", "AKIA|ASIA", `[A-Z2-7]{16}(?:["'\s,;]|$)`),
	formatsOf("a Slack token", "xoxb-|xoxp-", `\d{10,13}-\d{10,13}-[\w-]{20,}`),
	formatsOf("an Anthropic key", "sk-ant-", `[a-z]{3,5}\d\d-[\w-]{80,}`),
	formatsOf("an OpenAI key", "sk-", `[\w-]{20,200}T3BlbkFJ[\w-]{20,}`),
	formatsOf("a Stripe key", "sk_live_|rk_live_", `[A-Za-z0-9]{24,}`),
	formatsOf("a Hugging Face token", "hf_", `[A-Za-z]{34}\b`),
	formatsOf("an NVIDIA key", "nvapi-", `[\w-]{60,}`),
	formatsOf("a Docker Hub token", "dckr_pat_", `[\w-]{27,}`),
)

// reach is how far a secret's pattern may look from its start.
const reach = 512

var firstPairs = func() (pairs [1 << 16]bool) {
	for _, f := range formats {
		pairs[uint16(f.start[0])<<8|uint16(f.start[1])] = true
	}
	return pairs
}()

// find gives the first secret that starts within data[from:to].
func find(data []byte, from, to int) (kind string, start, end int) {
	if from >= len(data) {
		return "", 0, 0
	}
	pair := uint16(data[from])
	for i, next := range data[from+1 : min(to+1, len(data))] {
		if pair = pair<<8 | uint16(next); firstPairs[pair] {
			if kind, length := secretAt(data, from+i); kind != "" {
				return kind, from + i, from + i + length
			}
		}
	}
	return "", 0, 0
}

func secretAt(data []byte, at int) (string, int) {
	// Within a word, such a start is chance, as in base64.
	if at > 0 && (data[at-1]|0x20-'a' < 26 || data[at-1]-'0' < 10) && (at < 2 || data[at-2] != '\\') {
		return "", 0
	}
	text := data[at:min(at+reach, len(data))]
	for i := range formats {
		f := &formats[i]
		if len(text) > len(f.start) && string(text[:len(f.start)]) == f.start {
			if rest := f.rest.Find(text[len(f.start):]); rest != nil && !isPlaceholder(rest) {
				return f.kind, len(f.start) + len(rest)
			}
		}
	}
	return "", 0
}

// isPlaceholder knows what documentation writes for a token.
func isPlaceholder(text []byte) bool {
	lower := bytes.ToLower(text)
	return slices.ContainsFunc([]string{"example", "xxxxxx", "000000", "abcdefg", "1234567"}, func(s string) bool { return bytes.Contains(lower, []byte(s)) })
}

// credentialFiles are files that are secret when they have a certain setting. A value that starts with $ names a variable.
var credentialFiles = map[string]*regexp.Regexp{
	"/.aws/credentials":    regexp.MustCompile(`(?i)aws_secret_access_key\s*=\s*[^\s$]`),
	"/.docker/config.json": regexp.MustCompile(`"(?:auth|identitytoken|password)"\s*:\s*"[^"]`),
	"/.kube/config":        regexp.MustCompile(`(?m)^\s*(?:token|password|client-key-data):\s*\S`),
	"/gh/hosts.yml":        regexp.MustCompile(`oauth_token:\s*\S`),
	"/.git-credentials":    urlPassword,
	"/.git/config":         urlPassword,
	"/pip.conf":            urlPassword,
	"/.netrc":              regexp.MustCompile(`\bpassword\s+[^\s$]`),
	"npmrc":                regexp.MustCompile(`(?m)^[^#;\n]*_(?:auth|authToken|password)\s*=\s*"?[^\s$"]`),
	"/.pypirc":             regexp.MustCompile(`(?m)^\s*password\s*[=:]\s*[^\s$]`),
	"/.pgpass":             regexp.MustCompile(`(?m)^[^#\n]*:[^\s:]+$`),
	".token":               regexp.MustCompile(`^\s*[\w+/=.-]{16,}\s*$`),
}

var urlPassword = regexp.MustCompile(`://[^\s/:@]+:([^\s/@$][^\s/@]*)@`)

// Scanner looks at a file's content as it is written.
type Scanner struct {
	setting *regexp.Regexp
	inert   bool
	pending []byte
	from    int // of what in pending has not been looked at
	kind    string
}

// NewScanner prepares for the file at a path.
func NewScanner(file string) *Scanner {
	// GnuTLS has the keys of its self-tests compiled in, and is in most images.
	s := &Scanner{inert: strings.HasPrefix(path.Base(file), "libgnutls.so")}
	for suffix, setting := range credentialFiles {
		if strings.HasSuffix(file, suffix) {
			s.setting = setting
		}
	}
	return s
}

func (s *Scanner) Write(p []byte) (int, error) {
	if s.kind != "" || s.inert {
		return len(p), nil
	}
	if s.pending = append(s.pending, p...); len(s.pending) >= 64<<10 {
		s.look(len(s.pending) - reach)
		const behind = 2
		s.pending, s.from = append(s.pending[:0], s.pending[len(s.pending)-reach-behind:]...), behind
	}
	return len(p), nil
}

func (s *Scanner) look(to int) {
	if s.kind, _, _ = find(s.pending, s.from, to); s.kind == "" && s.setting != nil && s.setting.Match(s.pending) {
		s.kind = "a credentials file"
	}
}

// Found gives the kind of the first secret in what was written, or "".
func (s *Scanner) Found() string {
	if s.kind == "" {
		s.look(len(s.pending))
	}
	return s.kind
}

var (
	assignment = regexp.MustCompile(`([\w.-]+)=("[^"]*"|'[^']*'|\S*)`)
	secretName = regexp.MustCompile(`(?i)(?:^|[_.-])(?:token|secret|password|passwd|(?:api|access|secret|private)_?key)$`)
)

// isSecretSetting goes by the name, for a secret without a known format. A path or a variable only says where one is.
func isSecretSetting(name, value string) bool {
	value = strings.Trim(value, `"'`)
	return secretName.MatchString(name) && len(value) >= 8 && !strings.ContainsAny(value[:1], "/$`") && !isPlaceholder([]byte(value))
}

// InCommand gives the kind of the first secret in an instruction or a NAME=VALUE, or "". It skips the allowed names.
func InCommand(text string, allowed []string) string {
	named := ""
	text = assignment.ReplaceAllStringFunc(text, func(kv string) string {
		name, value, _ := strings.Cut(kv, "=")
		if slices.Contains(allowed, name) {
			return ""
		}
		if isSecretSetting(name, value) {
			named = "a value for " + name
		}
		return kv
	})
	if kind, _, _ := find([]byte(text), 0, len(text)); kind != "" {
		return kind
	}
	if urlPassword.MatchString(text) {
		return "a password in a URL"
	}
	return named
}

const mask = "***"

// RedactValue is Redact for the value of a variable or a label, whose name may be all that marks it as a secret.
func RedactValue(name, value string) string {
	if isSecretSetting(name, value) {
		return mask
	}
	return Redact(value)
}

var tokenTail = regexp.MustCompile(`^[\w-]*`)

// Redact takes out of a text all that InCommand would find.
func Redact(text string) string {
	var out strings.Builder
	for data := []byte(text); ; {
		kind, start, end := find(data, 0, len(data))
		if kind == "" {
			out.Write(data)
			break
		}
		out.Write(data[:start])
		out.WriteString(mask)
		if kind == privateKey { // the match is only the start of its body
			break
		}
		if end-start == reach { // the token may go on
			end += len(tokenTail.Find(data[end:]))
		}
		data = data[end:]
	}
	text = out.String()
	text = assignment.ReplaceAllStringFunc(text, func(kv string) string {
		if name, value, _ := strings.Cut(kv, "="); isSecretSetting(name, value) {
			return name + "=" + mask
		}
		return kv
	})
	return urlPassword.ReplaceAllString(text, "://"+mask+"@")
}
