package secretscan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// credentialsSamples are files as their tools write them, with %s for the secret.
var credentialsSamples = map[string]string{
	"/root/.aws/credentials":                                    "[default]\naws_secret_access_key = %s\n",
	"/root/.config/gcloud/application_default_credentials.json": `{"client_id": "a", "refresh_token": "1//%s", "type": "authorized_user"}`,
	"/root/.config/gcloud/legacy_credentials/me/adc.json":       `{"client_secret": "%s"}`,

	"/root/.kube/config":                       "users:\n- user:\n    token: %s\n",
	"/root/.terraform.d/credentials.tfrc.json": `{"credentials": {"host": {"token": "%s"}}}`,
	"/root/.docker/config.json":                `{"auths": {"host": {"auth": "%s"}}}`,
	"/root/.config/gh/hosts.yml":               "host:\n    oauth_token: %s\n",
	"/app/.git/config":                         "[http \"https://host/\"]\n\textraheader = AUTHORIZATION: basic %s\n",
	"/app/.git/modules/lib/config":             "[http]\n\textraHeader = Authorization: Bearer %s\n",
	"/root/.gitconfig":                         "[url \"https://me:%s@host/\"]\n",
	"/etc/apt/sources.list.d/private.list":     "deb https://me:%s@host/ stable main\n",
	"/etc/apt/auth.conf":                       "machine host login me password %s\n",
	"/etc/apt/auth.conf.d/private.conf":        "machine host\nlogin me\npassword %s\n",
	"/app/.npmrc":                              "//host/:_authToken=%s\n",
	"/app/.yarnrc":                             "\"//host/:_authToken\" \"%s\"\n",
	"/app/.yarnrc.yml":                         "npmScopes:\n  team:\n    npmAuthToken: \"%s\"\n",
	"/root/.pypirc":                            "[private]\npassword = %s\n",
	"/root/.m2/settings.xml":                   "<!-- a --><server>\n<password>%s</password>\n</server><!-- b -->",
	"/root/.gradle/gradle.properties":          "mavenPassword=%s\n",
	"/usr/local/cargo/credentials.toml":        "[registry]\ntoken = \"%s\"\n",
	"/root/.gem/credentials":                   "---\n:private_api_key: %s\n",
	"/root/.composer/auth.json":                `{"http-basic": {"host": {"password": "%s"}}}`,
	"/src/nuget.config":                        `<add key="ClearTextPassword" value="%s" />`,
	"/root/.pgpass":                            "host:5432:*:me:%s\n",
	"/root/.my.cnf":                            "[client]\npassword=%s\n",
	"/root/.vault-token":                       "%s\n",
}

func TestEveryCredentialsFileIsFoundAndRedacted(t *testing.T) {
	d := newDice()
	untried := map[*credentialsFile]bool{}
	for _, file := range credentialsFiles {
		untried[file] = true
	}

	for path, sample := range credentialsSamples {
		delete(untried, credentialsFileAt(path))
		secret := d.word(24)
		content := fmt.Sprintf(sample, secret)

		assert.Equal(t, "a credentials file", scan(path, content, 9), path)
		assert.Empty(t, scan("/usr/share/doc/README", content, 9), path)

		oneLine := strings.ReplaceAll(content, "\n", `\n`)
		requireHidden(t, "COPY <<EOF "+path+"\n"+content+"\nEOF\n", secret)
		requireHidden(t, "RUN cat > "+path+" <<EOF "+strings.Join(strings.Fields(content), " ")+" EOF", secret)
		requireHidden(t, "RUN printf '"+oneLine+"' > "+path, secret)
		requireHidden(t, `RUN printf "`+strings.ReplaceAll(oneLine, `"`, `\"`)+`" > `+path, secret)
	}
	assert.Empty(t, untried)
}

func TestCredentialsFilesWithoutASecret(t *testing.T) {
	for _, file := range [][2]string{
		{"/app/.git/config", "[http]\n\textraheader = X-Trace: on\n"},
		{"/app/.yarnrc.yml", "npmAuthToken: \"${NPM_TOKEN}\"\n# npmAuthToken: " + password},
		{"/app/.yarnrc.yml", "npmAuthToken: \"\"\nnodeLinker: pnp\n"},
		{"/opt/maven/conf/settings.xml", "<!-- server\n<password>" + password + "</password>\n-->"},
		{"/root/.m2/settings.xml", "<password>${env.PASSWORD}</password><password>{" + password + "=}</password><password></password>"},
		{"/root/.config/gcloud/application_default_credentials.json", `{"type": "external_account"}`},
		{"/etc/apt/sources.list", "deb http://host:3142/debian stable main\n"},
		{"/app/words.token", "one\n" + body(mixed, 20) + "\nthree\n"},
	} {
		assert.Empty(t, scan(file[0], file[1], 9), file[1])
	}
}
