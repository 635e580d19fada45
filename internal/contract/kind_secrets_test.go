package contract_test

import (
	"crypto/rand"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"

	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

func TestSecretsAreFoundWhereverAnImageKeepsThem(t *testing.T) {
	secret := rand.Text()
	phrase := secret[:5] + " " + secret[5:10] + " " + secret[10:15]

	b := it.New(it.Layer{it.File("app/.git/config", "[http]\n\textraheader = AUTHORIZATION: basic "+secret+"\n")})
	b.Config.Config.Env = []string{"GPG_PASSPHRASE=" + phrase, "PWD=application"}
	b.Config.Config.OnBuild = []string{"RUN true", "ENV API_TOKEN " + secret}
	b.Config.History = []ocispec.History{
		{CreatedBy: "RUN /bin/sh -c apt-get install passwd=1:4.13+dfsg1-1"},
		{CreatedBy: "ARG DB_PASS=" + phrase, EmptyLayer: true},
	}
	img := b.Scan(t)

	found := evaluate(t, img, head+"  - secrets: none")[0]
	assert.Equal(t, []string{
		"expected no secret, found a value for GPG_PASSPHRASE in the config, as GPG_PASSPHRASE",
		"expected no secret, found a value for API_TOKEN in a command of the config",
		"expected no secret, found a value for DB_PASS in entry 2 of the history",
		"/app/.git/config: expected no secret, found a credentials file +1",
	}, strings.Split(outcome(t, found), "\n"))
	assert.NotContains(t, string(it.JSON(found)), secret[5:10])

	allowed := evaluate(t, img, head+"  - {secrets: none, allow: /app/.git, allow_env: [GPG_PASSPHRASE, API_TOKEN, DB_PASS]}")[0]
	assert.Empty(t, outcome(t, allowed))
	assert.Contains(t, allowed.Evidence, "1 file allowed and not read")
}
