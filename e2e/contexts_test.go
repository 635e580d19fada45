package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

const copiesEverything = "-- Dockerfile --\nFROM scratch\nCOPY . /app\n-- note --\nNONCE\n"

// shipped lists the paths beneath /app in the built image.
func (p *project) shipped() []string {
	p.t.Helper()
	var paths []string
	openImage(p.t, p.archive("app")).Tree().Root().Walk(func(n *index.Node) bool {
		if name, beneath := strings.CutPrefix(n.Path(), "/app/"); beneath {
			paths = append(paths, name)
		}
		return true
	})
	return paths
}

func TestNoOutputFolderShips(t *testing.T) {
	t.Parallel()
	p := newProject(t, copiesEverything)

	for _, out := range []string{"out", "results/[second]"} {
		p.out = p.path(out)
		p.run(0)
		assert.ElementsMatch(t, []string{"Dockerfile", "note"}, p.shipped(), out)
	}
	planned := decode[report.Plan](t, p.exits(0, p.do("plan", "--format=json")).stdout)
	assert.Equal(t, []string{"out", "results"}, planned.Images[0].LeftOut)

	// As in a folder that Dagger exported, nothing but their content tells our files from the user's.
	require.NoError(t, os.RemoveAll(p.path("out/.layerproof")))
	p.put("out/index.html", "theirs")
	p.run(0)
	assert.ElementsMatch(t, []string{"Dockerfile", "note", "out", "out/index.html"}, p.shipped())
}

func TestAProjectsOwnOutFolderIsNotTakenForOurs(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, copiesEverything+"-- out/index.html --\ntheirs\n")

	for _, command := range []string{"run", "publish", "repro"} {
		printed := p.exits(2, p.exec("layerproof", command)).all()
		assert.Contains(t, printed, "Dockerfile:2: the step reads out/index.html, which is in the output folder")
		assert.Contains(t, printed, "give another output folder with -o")
		assert.Equal(t, "index.html\n", p.must("ls", "-A", "out"), command)
	}

	p.run(0)
	assert.Equal(t, "theirs\n", p.file("app", "/app/out/index.html"))

	p.put(".dockerignore", "out\n")
	p.out = p.path("out")
	p.run(0)
	assert.ElementsMatch(t, []string{".dockerignore", "Dockerfile", "note"}, p.shipped())
	assert.Equal(t, "theirs\n", read(t, p.out, "index.html"))
}

func TestAnEditThatKeepsSizeAndTimeIsNoticed(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, copiesEverything)

	// The last has the size and time of an older version than the one before it.
	for _, version := range []struct {
		text string
		time int64
	}{{"one", 1000}, {"two", 1000}, {"six", 2000}, {"ten", 1000}} {
		p.put("note", version.text)
		require.NoError(t, os.Chtimes(p.path("note"), time.Time{}, time.Unix(version.time, 0)))

		p.run(0)
		assert.Equal(t, version.text, p.file("app", "/app/note"))
	}
}

func TestWhatTheUserMayNotReadOrWriteIsFoundFirst(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, copiesEverything+"-- ../theirs/notes --\n-- keys/private.pem --\nsecret\n-- contract.yaml --\nversion: 1\nchecks: [{path: /app}]\n")
	p.run(0)
	p.must("sh", "-ec", `cp "$(command -v layerproof)" .. && mkdir ../own && chmod -R a+rX ../.. && chmod 777 ../own`)

	nobody := func(args string) string {
		return p.exits(2, p.exec("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
			"env", "-u", "BUILDKIT_HOST", "LAYERPROOF_CACHE=../own/cache", "sh", "-c", "../layerproof "+args)).all()
	}

	const archive = " ../out/images/app.tar"
	for _, command := range []string{"run", "publish", "repro", "compare .", "prune" + archive, "size" + archive, "check -c contract.yaml" + archive} {
		for _, out := range []string{"../out", "../theirs", "missing"} {
			assert.Regexp(t, "^error: use the output folder "+out+": .*permission denied", nobody(command+" -o "+out), command)
		}
	}

	require.NoError(t, os.Chmod(p.path("keys/private.pem"), 0o600))
	assert.Contains(t, nobody("run -o ../own/out"), "Dockerfile:2: the build context's keys/private.pem cannot be read: permission denied")
	require.NoError(t, os.Chmod(p.path("keys"), 0o700))
	assert.Contains(t, nobody("plan"), "the build context's keys cannot be read: permission denied")
}

func TestAMisreadIgnoreFileStopsTheRun(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  app: {dockerfile: web/Dockerfile, context: web}
-- web/Dockerfile --
FROM scratch
COPY . /app
-- web/.dockerignore --
.\secret.env
`)

	mistake := p.run(2).Errors[0]
	assert.Equal(t, "web/.dockerignore", filepath.ToSlash(mistake.File))
	assert.Contains(t, mistake.Message, "write ./secret.env")
}
