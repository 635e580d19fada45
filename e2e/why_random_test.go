package e2e_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

var editSeed = flag.Uint64("edit-seed", 1, "the seed of the random edits")

// editedProject has a base and a child, a stage that is copied from, and each way to read a file. The edits find their
// places by the words that end in =0.
const editedProject = `
-- layerproof.yaml --
version: 1
name: edits-NONCE
images:
  base: {dockerfile: base.Dockerfile, args: {FLAVOUR: "flavour=0"}}
  app: {dockerfile: Dockerfile, args: {VERSION: "version=0", FOLDER: "folder=0"}}
-- base.Dockerfile --
FROM WORLD/edits-NONCE:1
ARG FLAVOUR
RUN echo NONCE $FLAVOUR > /flavour
COPY etc/ /etc/app/
-- Dockerfile --
FROM base AS build
WORKDIR /work/workdir=0
COPY src/ ./
RUN cat *.c > /program && echo command=0 > /unused
FROM base
ARG VERSION
ENV MODE=mode=0
RUN --mount=source=data,target=/data cat /data/* > /all
RUN echo one > /one
RUN echo two > /two
USER 0:0
COPY <<EOF /note
document=0
EOF
ARG FOLDER
COPY --link --exclude=*.tmp docs /$FOLDER/
COPY --from=build /program /program
RUN echo last > /last
-- .dockerignore --
-- etc/app.conf --
conf
-- src/main.c --
main
-- src/notes/a.txt --
notes
-- data/a.csv --
data
-- docs/a.md --
docs
-- unread.txt --
no step reads this
`

// editor makes edits, each of which the engine has never seen. Each gives the text of the cause that it should be, or "".
type editor struct {
	*project
	random *rand.Rand
	count  int
	args   []string
}

func (e *editor) pick(options ...string) string { return options[e.random.IntN(len(options))] }

func (e *editor) fresh() string {
	e.count++
	return fmt.Sprint(e.count)
}

// newFile adds a file, and builds so that an edit of it is the only one.
func (e *editor) newFile(folder string) string {
	name := folder + "/file" + e.fresh() + ".c"
	e.put(name, name)
	e.check()
	return name
}

func (e *editor) check() result { return e.run(0, e.args...) }

func (e *editor) folder() string { return e.pick("etc", "src", "src/notes", "data", "docs") }

// bump changes a word such as "mode=0".
func (e *editor) bump(file, word string) { e.edit(file, word+"=", word+"="+e.fresh()) }

func (e *editor) pushBase() {
	entries, err := busybox()
	require.NoError(e.t, err)

	img := imageOf(native, v1.Config{Env: []string{"PATH=/bin"}}, append(entries, regular("release", e.fresh(), 0o644))...)
	require.NoError(e.t, crane.Push(img, e.words.Replace("WORLD/edits-NONCE:1")))
}

var edits = map[string]func(e *editor) string{
	"change a file": func(e *editor) string {
		name := e.pick("etc/app.conf", "src/main.c", "src/notes/a.txt", "data/a.csv", "docs/a.md")
		e.put(name, e.fresh())
		return name + " changed"
	},
	"add a file": func(e *editor) string {
		name := e.folder() + "/new" + e.fresh()
		e.put(name, name)
		return name + " was added"
	},
	"remove a file": func(e *editor) string {
		folder := e.folder()
		e.put(folder+"/kept"+e.fresh(), "so that the removal is no return to an earlier state")
		name := e.newFile(folder)
		require.NoError(e.t, os.Remove(e.path(name)))
		return name + " was removed"
	},
	"ignore a file": func(e *editor) string {
		folder := e.folder()
		e.put(folder+"/kept"+e.fresh(), "so that ignoring is no return to an earlier state")
		name := e.newFile(folder)
		e.put(".dockerignore", read(e.t, e.path(".dockerignore"))+name+"\n")
		return name + " is now ignored"
	},
	"change a mode": func(e *editor) string {
		name := e.newFile(e.folder())
		require.NoError(e.t, os.Chmod(e.path(name), 0o755))
		return name + " changed mode"
	},
	"change an argument": func(e *editor) string {
		name := e.pick("FLAVOUR", "VERSION", "FOLDER")
		e.bump("layerproof.yaml", strings.ToLower(name))
		return "the argument " + name + " changed"
	},
	"change a variable": func(e *editor) string {
		e.bump("Dockerfile", "mode")
		return "the variable MODE changed"
	},
	"change an instruction": func(e *editor) string {
		e.bump("Dockerfile", e.pick("command", "document", "workdir"))
		return "the instruction changed"
	},
	"add an instruction": func(e *editor) string {
		before := e.pick("COPY src/", "RUN echo two", "ARG FOLDER", "RUN echo last")
		e.edit("Dockerfile", before, "RUN echo "+e.fresh()+" > /added\n"+before)
		return "the instruction is new"
	},
	"remove an instruction": func(e *editor) string {
		line := "RUN echo " + e.fresh() + " > /removed"
		e.edit("Dockerfile", "RUN echo two", line+"\nRUN echo two "+e.fresh())
		e.check()
		e.edit("Dockerfile", line+"\n", "")
		return "it no longer comes straight after `" + line + "`"
	},
	"change the user": func(e *editor) string {
		e.edit("Dockerfile", "USER 0:", "USER 0:"+e.fresh()[:1])
		return "its USER changed"
	},
	"move the base's tag": func(e *editor) string {
		e.pushBase()
		return e.words.Replace("the base WORLD/edits-NONCE:1 changed")
	},
	"change a setting": func(e *editor) string {
		e.bump("layerproof.yaml", "flavour")
		e.check()
		e.args = []string{"--caches=off"}
		return "the cache mounts that Layerproof adds changed"
	},
	"change nothing that counts": func(e *editor) string {
		e.put("unread.txt", e.fresh())
		e.edit("Dockerfile", "FROM base AS", "# a comment moves every line\nFROM base AS")
		require.NoError(e.t, os.Chtimes(e.path("src/main.c"), longAgo, longAgo))
		return ""
	},
	"undo an edit": func(e *editor) string {
		before := read(e.t, e.path("data/a.csv"))
		e.put("data/a.csv", e.fresh())
		e.check()
		e.put("data/a.csv", before)
		return ""
	},
}

// The engine is the judge of the prediction, and the edit that was made of the cause.
func TestRandomEditsAreNamedAndTheirStepsPredicted(t *testing.T) {
	t.Parallel()
	e := &editor{project: newProject(t, editedProject), random: rand.New(rand.NewPCG(*editSeed, 0))}
	e.pushBase()
	e.check()

	var names []string
	for name := range edits {
		names = append(names, name)
	}
	slices.Sort(names)
	e.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	if testing.Short() && !*allEdits {
		names = names[:3]
	}

	for _, name := range names {
		var want []string
		if cause := edits[name](e); cause != "" {
			want = []string{cause}
		}
		where := fmt.Sprintf("seed %d: %s: %q", *editSeed, name, want)

		planned := e.plan(e.args...)
		r := e.check()
		assert.Equal(t, want, causeTexts(planned.Causes), "the plan's causes; "+where)
		assert.Equal(t, want, causeTexts(r.Causes), "the run's causes; "+where)
		assertPredicted(t, planned, r, where)
	}
}

var allEdits = flag.Bool("all-edits", false, "make every kind of random edit, even with -short")

func causeTexts(causes []report.Cause) (texts []string) {
	for _, cause := range causes {
		texts = append(texts, cause.Text)
	}
	return texts
}

// assertPredicted allows "maybe" only from the copy out of the other stage on.
func assertPredicted(t *testing.T, planned *report.Plan, r result, where string) {
	t.Helper()

	for _, img := range planned.Images {
		mayBeUnsure := false
		for _, step := range img.Steps {
			actual := r.step(img.Name, step.Line)
			ran := actual.Status == report.Ran
			place := fmt.Sprintf("%s:%d %s; %s", img.Name, step.Line, step.Instruction, where)
			assert.Equal(t, ran, actual.Why != nil, place)

			mayBeUnsure = mayBeUnsure || strings.HasPrefix(step.Instruction, "COPY --from")
			if step.Prediction == report.MayRun {
				assert.True(t, mayBeUnsure, place)
			} else {
				assert.Equal(t, ran, step.Prediction == report.WillRun, place)
			}
		}
	}
}
