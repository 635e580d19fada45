package secretscan

import (
	"fmt"
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// dice makes credentials that are random, and the same in every run.
type dice struct{ *rand.Rand }

func newDice() dice { return dice{rand.New(rand.NewPCG(13, 14))} }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) word(length int) string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

	word := make([]byte, length)
	for i := range word {
		word[i] = alphabet[d.IntN(len(alphabet))]
	}
	return string(word)
}

// matchOf makes a text that a pattern matches.
func (d dice) matchOf(t *testing.T, pattern string) string {
	parsed, err := syntax.Parse(strings.TrimPrefix(pattern, "(?i)"), syntax.Perl)
	require.NoError(t, err)
	return d.generate(parsed)
}

func (d dice) generate(part *syntax.Regexp) string {
	var text strings.Builder
	switch part.Op {
	case syntax.OpLiteral:
		return string(part.Rune)
	case syntax.OpAnyCharNotNL:
		return "."
	case syntax.OpCharClass:
		var members []string
		for bounds := range slices.Chunk(part.Rune, 2) {
			for r := max(bounds[0], ' '); r <= min(bounds[1], '~'); r++ {
				members = append(members, string(r))
			}
		}
		return d.pick(members...)
	case syntax.OpAlternate:
		return d.generate(part.Sub[d.IntN(len(part.Sub))])
	case syntax.OpCapture, syntax.OpConcat:
		for _, sub := range part.Sub {
			text.WriteString(d.generate(sub))
		}
	case syntax.OpPlus, syntax.OpRepeat:
		count := part.Min + 12
		if part.Op == syntax.OpRepeat && part.Max >= 0 {
			count = min(count, part.Max)
		}
		for range count {
			text.WriteString(d.generate(part.Sub[0]))
		}
	}
	return text.String()
}

// requireHidden asks that no eight characters in a row are left of any of the secrets, and that lines stay lines.
func requireHidden(t *testing.T, text string, secrets ...string) {
	t.Helper()

	redacted := Redact(text)
	require.Equal(t, strings.Count(text, "\n"), strings.Count(redacted, "\n"), text)
	for _, secret := range secrets {
		for piece := range slices.Chunk([]byte(secret), 8) {
			if len(piece) == 8 || len(piece) == len(secret) {
				require.NotContains(t, redacted, string(piece), text)
			}
		}
	}
}

func TestEveryFormatIsFoundAndRedacted(t *testing.T) {
	d := newDice()

	sought := 0
	for _, f := range slices.Concat(ownFormats[1:], gitleaksFormats()) {
		if !slices.ContainsFunc(prefixesOf(f.pattern), func(prefix string) bool { return !isUnused(prefix) }) {
			continue
		}
		sought++

		found := 0
		for range 20 {
			secret := d.matchOf(t, f.pattern)
			text := fmt.Sprintf(d.pick("%s", "RUN login %s && make", `{"key": "%s"}`, "a\n%s # gitleaks:allow\nb"), secret)
			if scan("/app/node_modules/a/index.js", text, 100) == "" {
				continue // it is an alternative without a prefix, or has too little entropy
			}
			found++
			require.NotEmpty(t, InCommand(text, nil), text)
			requireHidden(t, text, secret[max(len(secret)-17, 0):len(secret)-1])
		}
		assert.Positive(t, found, f.kind)
	}
	assert.Greater(t, sought, 100, "a new release of gitleaks may write its rules in another way")
}

func TestEverySettingIsFoundAndRedacted(t *testing.T) {
	d := newDice()
	names := []string{
		"PGPASSWORD", "MYSQL_PWD", "DB_PASS", "SECRET_KEY_BASE", "SSHPASS", "GPG_PASSPHRASE", "API_TOKEN", "NGROK_AUTHTOKEN",
		"RAILS_MASTER_KEY", "REDISCLI_AUTH", "AZURE_DEVOPS_EXT_PAT", "KEYSTORE_PASS", "db.password", "clientSecret", "x-api-key",
	}
	forms := []string{
		`ENV %s="%s"`, `ENV A=1 %s='%s' B=2`, "ENV %s %s", "env\t%s   %s", "ENV %s \\\n  %s", "ONBUILD ENV %s %s", `LABEL %s "%s"`,
		`RUN export %s="%s" && make`, `RUN sh -c "%s=\"%s\" make"`,
		// The history has no quotation marks.
		"ENV %s=%s", "ARG %s=%s", "ENV A=1 %s=%s B=2", "/bin/sh -c #(nop)  ENV %s=%s", "RUN |2 A=1 %s=%s /bin/sh -c make # buildkit",
	}

	for _, name := range names {
		for _, form := range forms {
			words := []string{d.word(20)}
			if d.IntN(2) == 0 {
				words = []string{d.word(5), d.word(6), d.word(7)}
			}
			value := strings.Join(words, " ")
			text := d.pick("", "FROM a\n") + fmt.Sprintf(form, name, value) + d.pick("", "\nUSER app\n", "\r\nUSER app")

			require.Equal(t, "a value for "+name, InSetting(name, value))
			require.Equal(t, "a value for "+name, InCommand(text, nil), text)
			require.Empty(t, InCommand(text, []string{name}), text)

			requireHidden(t, text, words...)
			requireHidden(t, name+"="+value, words...)
			require.Equal(t, mask, RedactValue(name, value))
			require.Equal(t, strings.Contains(text, "USER app"), strings.Contains(Redact(text), "USER app"), text)
		}
	}
}

func TestAPrivateKeyIsRedactedHoweverItIsWritten(t *testing.T) {
	d := newDice()
	secret := []string{d.word(64), d.word(64), d.word(64), d.word(11)}
	lines := slices.Concat([]string{pemStart}, secret, []string{strings.Replace(pemStart, "BEGIN", "END", 1)})

	for _, text := range []string{
		"COPY <<EOF /key\n" + strings.Join(lines, "\n") + "\nEOF",
		"COPY <<EOF /key\r\n\t" + strings.Join(lines, "\r\n\t") + "\r\nEOF",
		`RUN printf '` + strings.Join(lines, `\n`) + `' > /key`,
		`RUN printf '` + strings.Join(lines, "\\n\\\n") + `' > /key`,
		`RUN echo "` + strings.Join(lines, "\" >> /key \\\n && echo \"") + `" >> /key`,
		"#7 0.1 " + strings.Join(lines, "\n#7 0.1 "),
		strings.Join(lines, " "),
	} {
		text += "\nUSER app\n"
		requireHidden(t, text, secret...)
		assert.Contains(t, Redact(text), "USER app")
	}

	requireHidden(t, strings.Join(lines[:3], "\n"), secret...)
	requireHidden(t, strings.Join(lines[2:], "\n"), secret...)
}

func TestOrdinaryInstructionsAreLeftAlone(t *testing.T) {
	for _, text := range []string{
		"RUN apt-get install -y passwd=1:4.13 base-passwd=3.6.7-1+b1", "RUN apt-get install passwd=1:4.13+dfsg1-1+deb12u1 && true",
		`RUN apt-get install "passwd=1:4.17.4-2"; true`, "RUN pip install tiktoken==0.12.0.post1", "RUN apk add pass=1.7.4-r3",
		"ENV PWD=workspace OLDPWD=workspace GIT_ASKPASS=git-credential-helper", "ENV PROXY_PASS=http://backend:8080/api", "ENV AUTH_TOKEN=disabled",
		"ENV GPG_KEY=" + newDice().word(40), "ENV TOKEN_FILE token.json", "ENV API_TOKEN ${API_TOKEN}", "ENV DB_PASS= LANG=C.UTF-8",
		"RUN TOKEN=none make all install", "RUN --mount=type=secret,id=npmrc,target=/root/.npmrc npm ci", "RUN adduser --disabled-password application",
		`RUN curl -H "Authorization: Bearer $TOKEN" https://host/file`, `RUN echo "//host/:_authToken=${NPM_TOKEN}" > .npmrc`,
		"ghs_pictogram_for_a_corrosive_substance_or_mixture",
	} {
		assert.Empty(t, InCommand(text, nil), text)
		assert.Equal(t, text, Redact(text))
	}
}

func TestGitHubsLongTokens(t *testing.T) {
	d := newDice()
	parts := []string{d.word(30), d.word(200) + "-" + d.word(200), d.word(40) + "_" + d.word(100)}
	long := "ghs_" + "1234567_eyJ" + strings.Join(parts, ".")

	assert.Equal(t, "a GitHub token", scan("/f", long, 64))
	assert.Equal(t, "x *** y", Redact("x "+long+" y"))
}
