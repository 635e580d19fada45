package plan_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/plan"
)

// In each case, ONE and TWO are secrets or the halves of one. LINE1, LINE2 and TAIL are the body of a private key.
func TestNoSecretIsHandedOn(t *testing.T) {
	const header, footer = "-----BEGIN RSA PRIVATE" + " KEY-----", "-----END RSA PRIVATE KEY-----"

	for name, instructions := range map[string]string{
		"ENV":                           "ENV API_TOKEN=ONE",
		"ENV in the old syntax":         "ENV API_TOKEN ONE",
		"with a tab, in lower case":     "env\tapi_token\tONE",
		"with spaces in the value":      "ENV DB_PASSWORD ONE  TWO",
		"with an escape in the value":   `ENV DB_PASSWORD ONE\$TWO`,
		"on the next line":              "ENV API_TOKEN \\\n  ONE",
		"split over lines":              "ENV API_TOKEN=ONE\\\nTWO",
		"old, and split over lines":     "ENV API_TOKEN ONE\\\n# a comment\nTWO",
		"LABEL in the old syntax":       "LABEL api.token ONE",
		"in a trigger":                  "ONBUILD ENV API_TOKEN ONE",
		"in a comment":                  "# ENV API_TOKEN ONE",
		"through an argument":           "ARG V=ONE\nENV API_TOKEN=$V",
		"as part of a URL":              "ARG V=ONE\nENV PROXY=http://me:$V@proxy.example",
		"used again":                    "ENV API_TOKEN ONE\nRUN log-in ONE",
		"expanded in a trigger's name":  "ENV API_TOKEN ONE\nONBUILD RUN log-in $API_TOKEN $BASE_TOKEN\nFROM first",
		"given, and quoted in an error": "ARG GIVEN_TOKEN\nCOPY $GIVEN_TOKEN /",
		"in a stage that is not built":  "ARG V=ONE\nENV API_TOKEN=$V\nFROM a:1",
		"beside a mistake":              "ENV API_TOKEN \\\n ONE\nCOPPY a b",
		"in an unfinished Dockerfile":   "ENV API_TOKEN ONE\nCOPY <<EOF /key\n" + header + "\nLINE1\nLINE2\n" + footer,
		"in a RUN, split over lines":    "RUN API_TOKEN=ONE\\\nTWO make",
		"a key in a here-document":      "COPY <<EOF /key\n" + header + "\nLINE1\nLINE2\nTAIL=\n" + footer + "\nEOF",
		"a key in a script":             "RUN <<EOF\ncat > /key <<KEY\n" + header + "\nLINE1\nTAIL\n" + footer + "\nKEY\nEOF",
		"a key on continued lines":      "RUN echo '" + header + "\\n\\\nLINE1\\n\\\nTAIL\\n\\\n" + footer + "' > /key",
		"a key from several echos":      "RUN echo '" + header + "' > /key && \\\n echo LINE1 >> /key && \\\n echo '" + footer + "' >> /key",
		"a credentials file":            "COPY <<EOF /root/.netrc\nmachine a.example\npassword ONE\nEOF",
		"one that names itself":         "COPY <<note <<.netrc /root/\nnothing\nnote\npassword ONE\n.netrc",
		"one that a RUN writes":         "RUN cat <<EOF >~/.pgpass\ndb:5432:app:me:ONE\nEOF",
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			t.Run(fmt.Sprintf("%s %q", name, newline), func(t *testing.T) {
				long := func() string { return (rand.Text() + rand.Text() + rand.Text())[:64] }
				one, two, given, inherited := rand.Text(), rand.Text(), rand.Text(), rand.Text()
				line1, line2, tail := long(), long(), rand.Text()[:12]
				words := strings.NewReplacer("ONE", one, "TWO", two, "LINE1", line1, "LINE2", line2, "TAIL", tail, "\n", newline)

				dockerfile := words.Replace("FROM a:1 AS first\n" + instructions + "\nRUN the last step\n")
				in := dockerfileInput(t, dockerfile, "GIVEN_TOKEN="+given)
				shown := allThatIsShown(t, in, "BASE_TOKEN="+inherited)
				for _, secret := range []string{one, two, given, inherited, line1, line2, tail} {
					assert.NotContains(t, shown, secret)
				}

				lines := strings.Split(in.Redacted(), "\n")
				require.Len(t, lines, strings.Count(dockerfile, "\n")+1)
				assert.Contains(t, lines[0], "FROM a:1 AS first")
				assert.Contains(t, lines[len(lines)-2], "RUN the last step")
			})
		}
	}
}

// allThatIsShown joins the Dockerfile's text, an excerpt for each line, and the plan's mistakes, warnings and steps.
func allThatIsShown(t *testing.T, in plan.Input, baseVariable string) string {
	shown := []any{in.Redacted()}
	for line := range strings.Count(string(in.Dockerfile), "\n") {
		shown = append(shown, in.Errorf(line+1, "a mistake"))
	}

	p, err := plan.Build(t.Context(), in, func(ctx context.Context, ref string, platform ocispec.Platform) (*plan.Base, error) {
		base, err := baseTriggers{}.resolve(ctx, ref, platform)
		base.Config.Config.Env = []string{baseVariable}
		return base, err
	})
	shown = append(shown, err)
	if p != nil {
		shown = append(shown, p.Warnings, describeSteps(p.Steps))
	}
	return fmt.Sprintln(shown...)
}

func TestWhatIsNoSecretIsQuotedAsItIs(t *testing.T) {
	const dockerfile = `FROM a:1
ARG API_TOKEN
ENV TOKEN_FILE /run/secrets/token
ENV DB_PASSWORD $API_TOKEN
RUN apt-get install \
    postgresql
RUN grep -e '-----BEGIN RSA PRIVATE KEY-----' -r /etc
COPY <<EOF /root/.npmrc
_authToken=${API_TOKEN}
EOF
`
	assert.Equal(t, dockerfile, dockerfileInput(t, dockerfile, "ADMIN_PASSWORD=postgres").Redacted())
}

func TestRedactionKeepsTheRestOfALine(t *testing.T) {
	dockerfile := "FROM a:1\nENV A=1 \\\n    API_TOKEN=" + rand.Text() + " \\\n    B=2\nENV DB_PASSWORD " + rand.Text() + "\n"
	assert.Equal(t, "FROM a:1\nENV A=1 \\\n    API_TOKEN=*** \\\n    B=2\nENV DB_PASSWORD ***\n", dockerfileInput(t, dockerfile).Redacted())
}
