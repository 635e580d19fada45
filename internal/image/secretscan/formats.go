package secretscan

import (
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sync"
)

// A format is a kind of secret that starts with a fixed text, as GitHub's tokens do with ghp_.
type format struct {
	kind string
	// pattern matches from the secret's start. Its first group, if it has one, is the secret without what surrounds it.
	pattern string
	// entropy is the bits for each character that a secret exceeds, and a word does not.
	entropy float64
	// published are patterns for values that are in manuals, and open nothing.
	published []string
}

const privateKey = "a private key"

// ownFormats are those that gitleaks lacks, or whose rule there misses real secrets or matches what images commonly hold.
var ownFormats = []format{
	// A header alone is in every library that reads keys, so a body must follow.
	{kind: privateKey, pattern: `PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])+(?:[\w-]+: [^\n]*\n\s*)*[A-Za-z0-9+/]{60}`},

	{kind: "a GitHub token", pattern: `(?:ghp_|gho_|ghu_|ghs_|ghr_)[A-Za-z0-9]{36}\b`},
	{kind: "a GitHub token", pattern: `github_pat_\w{82}\b`},
	// An installation's token is now its app's number and a JWT. GitHub promises only the characters of the second pattern.
	{kind: "a GitHub token", pattern: `ghs_\d+_(ey[\w.-]{34,})`},
	{kind: "a GitHub token", pattern: `ghs_[\w.-]{36,}`, entropy: 4.3},

	{kind: "a GitLab token", pattern: `glpat-[\w-]{20,}`},
	{kind: "an npm token", pattern: `npm_[A-Za-z0-9]{36}\b`},
	{kind: "a PyPI token", pattern: `pypi-AgE[\w-]{50,}`},
	{kind: "an AWS access key", pattern: `((?:AKIA|ASIA)[A-Z2-7]{16})(?:["'\s,;]|$)`},
	{kind: "a Slack token", pattern: `xox[bp]-\d{10,13}-\d{10,13}-[\w-]{20,}`},
	{kind: "an Anthropic key", pattern: `sk-ant-[a-z]{3,5}\d\d-[\w-]{80,}`},
	{kind: "an OpenAI key", pattern: `sk-[\w-]{20,200}T3BlbkFJ[\w-]{20,}`},
	{kind: "a Stripe key", pattern: `[sr]k_live_[A-Za-z0-9]{24,}`},
	{kind: "a Hugging Face token", pattern: `hf_[A-Za-z]{34}\b`},
	{kind: "an NVIDIA key", pattern: `nvapi-[\w-]{60,}`},
	{kind: "a Docker Hub token", pattern: `dckr_pat_[\w-]{27,}`},
}

// A matcher gives the length of the secret that a text starts with, or 0.
type matcher func(text []byte) int

// matcher compiles the format's pattern on first use, since most runs meet few of the prefixes.
func (f format) matcher() matcher {
	compile := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + f.pattern + `)`) })

	return func(text []byte) int {
		match := compile().FindSubmatchIndex(text)
		if match == nil {
			return 0
		}

		// A pattern's first group is the secret itself. If the match starts with it, the rest only showed where it ends.
		length := match[1]
		secret := text[:length]
		if len(match) > 2 && match[2] >= 0 {
			secret = text[match[2]:match[3]]
			if match[2] == 0 {
				length = match[3]
			}
		}

		if isPlaceholder(string(secret)) || entropy(secret) <= f.entropy || f.isPublished(secret) {
			return 0
		}
		return length
	}
}

// publicKeys are the SHA-256 sums of keys that their owners ship to everyone, in software that images commonly hold.
var publicKeys = []string{
	// Chrome's developer tools, and chrome-devtools-mcp with them, ask for the Chrome UX Report with these.
	"431da6019dba7ceec802b3b4fe7ca97c5dfe4c7e36341a23489e5aa585955b6a",
	"e50a1cdcfa5f2df1855506381b599f99e6b51836ae9d6968f1187bb1e181657c",
	// Debian's chromium package has this in /etc/chromium.d/apikeys.
	"f7026ba153dc0b7d0823c3dfd000864ac47723672d2dee20b49f8690937150c9",
}

func (f format) isPublished(secret []byte) bool {
	if slices.Contains(publicKeys, fmt.Sprintf("%x", sha256.Sum256(secret))) {
		return true
	}
	return slices.ContainsFunc(f.published, func(pattern string) bool { return compiled(pattern).Match(secret) })
}

// entropy is Shannon's, in bits for each byte.
func entropy(text []byte) float64 {
	var counts [256]int
	for _, b := range text {
		counts[b]++
	}

	var bits float64
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(len(text))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
