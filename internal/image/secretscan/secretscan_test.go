package secretscan

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Every secret here is put together as the test runs, so that no scanner takes this file for a leak.
func body(alphabet string, n int) string { return strings.Repeat(alphabet, n)[:n] }

const mixed = "q7Zk"

var (
	token    = "ghp_" + body(mixed, 36)
	password = body("horse", 12)
	pemStart = "-----BEGIN RSA PRIVATE" + " KEY-----"
)

func scan(file, content string, chunk int) string {
	s := NewScanner(file)
	for part := range slices.Chunk([]byte(content), chunk) {
		_, _ = s.Write(part) // it never fails
	}
	return s.Found()
}

func TestFormats(t *testing.T) {
	for secret, kind := range map[string]string{
		token: "a GitHub token", "github_pat_" + body(mixed, 82): "a GitHub token", "glpat-" + body(mixed, 20): "a GitLab token",
		"npm_" + body(mixed, 36): "an npm token", "pypi-AgE" + body(mixed, 900): "a PyPI token", "AKIA" + body("Q7ZK", 16): "an AWS access key",
		"xoxb-" + body("97", 11) + "-" + body("97", 11) + "-" + body(mixed, 24): "a Slack token",
		"sk-ant-" + "api03-" + body(mixed, 95):                                  "an Anthropic key", "sk-" + body(mixed, 20) + "T3Blbk" + "FJ" + body(mixed, 20): "an OpenAI key",
		"sk_live_" + body(mixed, 24): "a Stripe key", "hf_" + body("qZk", 34): "a Hugging Face token", "nvapi-" + body(mixed, 64): "an NVIDIA key",
		"dckr_pat_" + body(mixed, 27): "a Docker Hub token", pemStart + "\r\n" + body(mixed, 64): privateKey, pemStart + `\n` + body(mixed, 64): privateKey,
		pemStart + "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n" + body(mixed, 64): privateKey,
	} {
		for _, text := range []string{secret, `{"k":"` + secret + `"}`, `a\n` + secret + "\n"} {
			assert.Equal(t, kind, scan("/f", text, 7))
			assert.Equal(t, kind, InCommand(text, nil))
			assert.NotContains(t, Redact(text), secret[len(secret)-8:], kind)
		}
	}
}

func TestWhatOnlyLooksLikeASecret(t *testing.T) {
	for _, text := range []string{
		pemStart + `" + body`, "ghp_" + body("x", 36), "AKIA" + body("Q7ZK", 9) + "EXAMPLE", "base" + token, token + "longer", "npm_config_registry",
		"TOKEN_FILE=" + password, "API_KEY=/run/secrets/key", "NPM_TOKEN=${NPM_TOKEN}", "PASSWORD=", "https://user:$PASSWORD@host", "http://host:8080/@scope",
	} {
		assert.Empty(t, InCommand(text, nil), text)
		assert.Equal(t, text, Redact(text))
	}
}

func TestCredentialsFiles(t *testing.T) {
	for file, texts := range map[string][2]string{
		"/root/.npmrc":              {"//r/:_authToken=" + password, "//r/:_authToken=${NPM_TOKEN}"},
		"/root/.aws/credentials":    {"aws_secret_access_key = " + password, "[default]"},
		"/root/.docker/config.json": {`{"auth": "` + password + `"}`, `{"auths": {}}`},
		"/src/.git/config":          {"url = https://u:" + password + "@host/r", "url = ssh://git@host/r"},
		"/root/.netrc":              {"machine h login u password " + password, "machine h"},
	} {
		assert.Equal(t, []string{"a credentials file", "", ""}, []string{scan(file, texts[0], 5), scan(file, texts[1], 5), scan("/README", texts[0], 5)}, file)
	}
}

func TestASecretAcrossTwoReads(t *testing.T) {
	for _, edge := range []int{64 << 10, 64<<10 - reach} {
		for at := edge - len(token) - 2; at < edge+2; at++ {
			padding := strings.Repeat(" ", at)
			require.NotEmpty(t, scan("/f", padding+token+padding, 4096), at)
			require.Empty(t, scan("/f", padding+"a"+token+padding, 4096), at)
		}
	}
}

func TestSettings(t *testing.T) {
	setting := "db.password='" + password + " x'"
	assert.Equal(t, "a value for db.password", InCommand("RUN "+setting+" migrate", nil))
	assert.Empty(t, InCommand(setting+" GH="+token, []string{"db.password", "GH"}))
	assert.Equal(t, "db.password=*** *** https://***@host ***", Redact(setting+" "+token+" https://u:"+password+"@host "+token))
	assert.Equal(t, []string{"***", password}, []string{RedactValue("API_KEY", password), RedactValue("NAME", password)})
}

func FuzzScanner(f *testing.F) {
	f.Add("A="+token+" "+pemStart+"\n"+body(mixed, 64), uint16(9))
	f.Add("00"+token+"00", uint16(0))
	f.Add("PASSWORD="+password+" a://b:c@d", uint16(600))
	f.Fuzz(func(t *testing.T, text string, before uint16) {
		want, _ := findToken([]byte(text), 0, len(text))
		padded := strings.Repeat(" ", 64<<10-int(before%1024)) + text
		require.Equal(t, want.kind, scan("/f", padded, 1024), "where the reads fall makes no difference")
		require.False(t, strings.HasSuffix(Redact(text+" "+token), token), "nothing before a token shields it")
	})
}
