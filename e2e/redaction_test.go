package e2e_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The Dockerfile spells its secrets out, and its steps print them.
const carelessProject = `
-- layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile, contract: contract.yaml, publish: WORLD/careless-NONCE:1}
-- Dockerfile --
FROM BUSYBOX
ENV API_TOKEN @variable@
ARG DB_PASSWORD
LABEL source=https://builder:@password@@example.invalid/app
COPY <<EOF /root/key.pem
@key@EOF
RUN <<EOF
echo "@key@" > /root/copy.pem
EOF
RUN echo "token is $API_TOKEN" && echo $DB_PASSWORD && env && cat /root/key.pem # NONCE
RUN echo @token@ | tee /root/token
-- contract.yaml --
version: 1
checks:
  - path: /root/key.pem
-- strict.yaml --
version: 1
checks:
  - secrets: none
  - absent: /root/*
  - config: {env: {API_TOKEN: other}, labels: {source: other}}
  - {content: /root/key.pem, equals: other}
  - {content: /root/token, contains: other}
  - {run: [sh, -c, "env; cat /root/key.pem /root/token; exit 1"]}
  - {run: [sh, -c, "echo $API_TOKEN"], stdout: {equals: other}}
`

// careless is a project with secrets in its Dockerfile.
type careless struct {
	*project
	secrets  map[string]string // by what they are
	argument string            // the flag that gives one more
}

func newCareless(t *testing.T) careless {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))

	secrets := map[string]string{
		"variable":   rand.Text(),
		"argument":   rand.Text(),
		"password":   rand.Text(),
		"token":      (rand.Text() + rand.Text())[:36],
		"key's body": strings.Split(key, "\n")[2],
		"key's end":  strings.Split(key, "\n")[3],
	}
	p := newProject(t, carelessProject,
		"@variable@", secrets["variable"], "@password@", secrets["password"], "@token@", "ghp_"+secrets["token"], "@key@", key)
	return careless{project: p, secrets: secrets, argument: "--build-arg=DB_PASSWORD=" + secrets["argument"]}
}

// holdsNone looks for a part of each secret, since a report may shorten it.
func (c careless) holdsNone(name, text string) {
	c.t.Helper()
	assert.NotEmpty(c.t, text, name)

	for what, secret := range c.secrets {
		for line := range strings.Lines(text) {
			if at := strings.Index(line, secret[:12]); at >= 0 {
				assert.Failf(c.t, "a secret is shown", "%s has the %s: %s", name, what, line[max(0, at-100):at+12])
				break
			}
		}
	}
}

// outputHoldsNone looks at what a command printed, and at every file of the output folder but the images.
func (c careless) outputHoldsNone(command, printed string) {
	c.t.Helper()
	c.holdsNone(command, printed)

	require.NoError(c.t, fs.WalkDir(os.DirFS(c.out), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || filepath.Ext(name) == ".tar" {
			return err
		}
		if text := read(c.t, c.out, name); text != "" {
			c.holdsNone(name+" after "+command, text)
		}
		return nil
	}))
}

func TestARunShowsNoSecretThatTheScannerKnows(t *testing.T) {
	t.Parallel()
	c := newCareless(t)

	c.edit("layerproof.yaml", "contract.yaml", "strict.yaml")
	failed := c.run(1, c.argument)
	c.outputHoldsNone("a failed contract", failed.printed)
	assert.Contains(t, read(t, c.out, "logs/app.log"), "token is ***\n")
	assert.Contains(t, c.file("app", "/root/token"), c.secrets["token"], "the image is as the Dockerfile means it")

	c.edit("Dockerfile", "&& env &&", "&& env && cat /root/key.pem && exit 3;")
	c.outputHoldsNone("a failed step", c.run(2, c.argument, "--keep-failed").printed)

	c.edit("Dockerfile", "ARG DB_PASSWORD", "COPPY a b")
	c.outputHoldsNone("a mistake", c.run(2).printed)

	c.put("Dockerfile", c.words.Replace("FROM scratch\nADD http://builder:@password@@WORLD/missing?access_token=@token@ /\n"))
	c.outputHoldsNone("a failed download", c.run(2).printed)
}

func TestWhatIsPublishedShowsNoSecretThatTheScannerKnows(t *testing.T) {
	t.Parallel()
	c := newCareless(t)

	c.holdsNone("publish", c.exits(0, c.do("publish", c.argument)).all())

	referrers := attached(t, c.words.Replace("WORLD/careless-NONCE:1"))
	require.Len(t, referrers, 2)
	for kind, content := range referrers {
		c.holdsNone(kind, content)
	}
}

func TestNoOtherCommandShowsASecretThatTheScannerKnows(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it runs nine commands and the Action")
	}
	if *onDagger {
		t.Skip("the module renders the same documents")
	}
	c := newCareless(t)
	c.run(0, c.argument)
	c.must("cp", c.archive("app"), "../app.tar")

	// Those that are given the output folder write their document there in every format.
	for _, command := range []struct {
		exit int
		line string
	}{
		{0, "plan " + c.argument},
		{0, "plan --format=json " + c.argument},
		{1, "check ../app.tar -c strict.yaml -o " + c.out},
		{0, "size ../app.tar --files -o " + c.out},
		{1, "diff --layers BUSYBOX ../app.tar"},
		{1, "diff --layers --format=json BUSYBOX ../app.tar"},
		{0, "prune ../app.tar -o " + c.out},
		{0, "init --from ../app.tar -c drafted.yaml"},
		{0, "compare . . --runs=1 --b-build-arg=DB_PASSWORD=" + c.secrets["argument"] + " -o " + c.out},
	} {
		args := strings.Fields(c.words.Replace(command.line))
		c.outputHoldsNone(args[0], c.exits(command.exit, c.exec("layerproof", args...)).all())
	}
	c.holdsNone("the drafted contract", read(t, c.path("drafted.yaml")))

	c.edit("layerproof.yaml", "contract.yaml", "strict.yaml")
	job := newGitHub(c.project).action(map[string]string{"cache": "false"})
	assert.Equal(t, "false", job.outputs["passed"], job.all())
	c.holdsNone("the Action's log", job.all())
	c.holdsNone("the Action's summary", job.summary())
}

func TestALongLogOfAFailedStepIsWholeAndRedacted(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- Dockerfile --
FROM BUSYBOX
RUN --mount=type=secret,id=token,env=TOKEN yes "using $TOKEN" | head -n 100000; echo the reason; exit 1 # NONCE
`)
	r := p.runWithSecret(2, rand.Text())

	assert.Equal(t, 100_000, strings.Count(read(t, p.out, "logs/app.log"), "using ***\n"))
	assert.True(t, strings.HasSuffix(r.image("app").Error.Excerpt, "using ***\nthe reason"))
}
