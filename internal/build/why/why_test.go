package why_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/build/why"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

const platform = "linux/amd64"

// project is a build context and a cache. The engine suite holds the same predictions to real engines.
type project struct {
	t     *testing.T
	dir   string
	cache *blobcache.Store
	args  map[string]string
	// baseEnv is the environment of every base.
	baseEnv []string
}

func newProject(t *testing.T, files ...string) *project {
	t.Helper()
	cache, err := blobcache.Open(t.TempDir(), blobcache.DefaultLimit)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cache.Close()) })

	p := &project{t: t, dir: t.TempDir(), cache: cache, args: map[string]string{}}
	p.write(files...)
	return p
}

// write gives each file a content that it has never had.
func (p *project) write(names ...string) {
	for _, name := range names {
		require.NoError(p.t, os.MkdirAll(filepath.Dir(filepath.Join(p.dir, name)), 0o755))
		require.NoError(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(rand.Text()), 0o644))
	}
}

// read takes a Dockerfile whose lines are joined by "|".
func (p *project) read(dockerfile string) (*why.Build, *plan.Plan) {
	p.t.Helper()
	amd64 := ocispec.Platform{OS: "linux", Architecture: "amd64"}
	folder, err := plan.OpenFolder(p.dir, nil)
	require.NoError(p.t, err)

	text := []byte(strings.ReplaceAll(dockerfile, "|", "\n"))
	in := plan.Input{File: "Dockerfile", Dockerfile: text, Context: folder, Args: p.args, Platform: amd64, BuildPlatform: amd64}
	pl, err := plan.Build(p.t.Context(), in, func(_ context.Context, ref string, _ ocispec.Platform) (*plan.Base, error) {
		base := &plan.Base{}
		base.Config.Platform = amd64
		base.Config.Config.Env = p.baseEnv
		base.Config.RootFS.DiffIDs = []digest.Digest{digest.FromString(ref)}
		return base, nil
	})
	require.NoError(p.t, err)

	outside := func(*plan.Base) *why.Build { return nil }
	b, err := why.Read(p.t.Context(), pl, why.Options{Image: "app", Platform: platform, IgnoreFile: ".dockerignore", BuildOf: outside})
	require.NoError(p.t, err)
	return b, pl
}

// record notes a run in which each step took a second, and ran unless statuses has its line.
func (p *project) record(dockerfile string, statuses map[int]report.StepStatus) (map[int]string, *why.Record) {
	p.t.Helper()
	b, pl := p.read(dockerfile)

	results := make([]report.Step, len(pl.Steps))
	for i, step := range pl.Steps {
		results[i] = report.Step{Line: step.Line, Status: report.Ran, Seconds: new(1.0)}
		if status, ok := statuses[step.Line]; ok {
			results[i].Status = status
		}
	}

	history := why.LoadHistory(p.cache, "project")
	b.Explain(history.Earlier("app", platform), results)
	history.Add("app", platform, b.Record(nil))
	require.NoError(p.t, history.Save())

	texts := map[int]string{}
	for _, result := range results {
		if result.Why != nil {
			texts[result.Line] = result.Why.Text
		}
	}
	return texts, b.Record(nil)
}

// predict compares with the baseline, or with the last run if that is nil. It gives each line's prediction too.
func (p *project) predict(dockerfile string, baseline *why.Baseline) ([]report.Cause, map[int]report.Prediction) {
	p.t.Helper()
	b, pl := p.read(dockerfile)

	history := why.LoadHistory(p.cache, "project")
	earlier := history.Earlier("app", platform)
	if baseline != nil {
		earlier = baseline.Earlier("app", platform)
	}

	planned := make([]report.PlannedStep, len(pl.Steps))
	b.Predict(earlier, history, "", planned)

	predictions := map[int]report.Prediction{}
	for i, step := range pl.Steps {
		if planned[i].Prediction != "" {
			predictions[step.Line] = planned[i].Prediction
		}
	}
	return why.Causes([]*why.Build{b}), predictions
}

func summary(causes []report.Cause) string {
	var lines []string
	for _, c := range causes {
		lines = append(lines, fmt.Sprintf("%s → %d → %d", c.Text, c.Line, c.Steps))
	}
	return strings.Join(lines, "\n")
}

func TestAnEditOfTheDockerfileIsNamed(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"spaces and labels":      {"FROM a|COPY x /|RUN a", "FROM a|LABEL a=b|COPY   x   /|RUN a", ""},
		"a renamed stage":        {"FROM a AS s|RUN a|FROM s|RUN b", "FROM a AS t|RUN a|FROM t|RUN b", ""},
		"a removed last line":    {"FROM a|RUN a|RUN b", "FROM a|RUN a", ""},
		"two edits":              {"FROM a|RUN a|RUN b|RUN c", "FROM a|RUN x|RUN b|RUN y", "the instruction changed → 2 → 2\nthe instruction changed → 4 → 1"},
		"a swap":                 {"FROM a|RUN a|RUN b|RUN c", "FROM a|RUN b|RUN a|RUN c", "it no longer comes straight after `RUN a` → 2 → 3"},
		"a removed first line":   {"FROM a|RUN a|RUN b", "FROM a|RUN b", "it no longer comes straight after `RUN a` → 2 → 1"},
		"one of two alike":       {"FROM a|RUN u|RUN a|RUN u|RUN b", "FROM a|RUN a|RUN u|RUN b", "it no longer comes straight after `RUN u` → 2 → 3"},
		"another source":         {"FROM a|COPY x /", "FROM a|COPY y /", "the instruction changed → 2 → 1"},
		"a source by a variable": {"FROM a|ENV F=x|COPY $F /", "FROM a|ENV F=y|COPY $F /", "the variable F changed → 3 → 1"},
		"an unused variable":     {"FROM a|ENV F=x|COPY x /|RUN a|RUN b", "FROM a|ENV F=y|COPY x /|RUN a|RUN b", "the variable F changed → 4 → 2"},
		"a variable called USER": {"FROM a|ENV USER=x|RUN a", "FROM a|ENV USER=y|RUN a", "the variable USER changed → 3 → 1"},
		"a default handed on":    {"FROM a|ARG V=1|ENV V=$V|RUN a", "FROM a|ARG V=2|ENV V=$V|RUN a", "the argument V changed → 4 → 1"},
		"reordered variables":    {"FROM a|ENV A=1|ENV B=1|RUN a", "FROM a|ENV B=1|ENV A=1|RUN a", "the order of ARG and ENV lines changed → 4 → 1"},
		"a shell":                {"FROM a|RUN a|RUN b", `FROM a|SHELL ["bash","-c"]|RUN a|RUN b`, "its SHELL changed → 3 → 2"},
		"a working folder":       {"FROM a|WORKDIR /a|COPY x .|RUN a", "FROM a|WORKDIR /b|COPY x .|RUN a", "the instruction changed → 2 → 3"},
		"another base":           {"FROM a:1|RUN a|RUN b", "FROM a:2|RUN a|RUN b", "the base changed from a:1 to a:2 → 2 → 2"},
		"an image copied from":   {"FROM a|COPY --from=b:1 /x /", "FROM a|COPY --from=b:2 /x /", "the base changed from b:1 to b:2 → 2 → 1"},
		"a stage that splits":    {"FROM a AS s|RUN a|RUN b|FROM a|RUN a|COPY --from=s /x /", "FROM a AS s|RUN a|RUN b|FROM a|RUN x|COPY --from=s /x /", "the instruction changed → 5 → 2"},
		"another stage": {
			"FROM a AS s|RUN s|FROM a AS t|RUN t|FROM t|COPY --from=s /x /|COPY --from=t /y /",
			"FROM a AS s|RUN s|FROM a AS t|RUN t|FROM t|COPY --from=s /x /|COPY --from=s /y /",
			"the instruction changed → 7 → 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "x", "y")
			p.record(c.before, nil)

			causes, _ := p.predict(c.after, nil)
			assert.Equal(t, c.want, summary(causes))
		})
	}
}

func TestAFileCountsWhereItIsFirstRead(t *testing.T) {
	const dockerfile = "FROM a|COPY package.json /|RUN npm ci|COPY . /|RUN make"
	p := newProject(t, "package.json", "main.js")
	p.record(dockerfile, nil)

	p.write("package.json")
	causes, _ := p.predict(dockerfile, nil)
	assert.Equal(t, "package.json changed → 2 → 4", summary(causes))
	assert.InDelta(t, 4.0, causes[0].Seconds, 0, "the cost is that of the last run")
}

func TestManyFilesAreCounted(t *testing.T) {
	p := newProject(t, "a")
	p.record("FROM a|COPY . /", nil)

	p.write(".git/index")
	for i := range 12 {
		p.write(fmt.Sprintf("new/%02d", i))
	}
	causes, _ := p.predict("FROM a|COPY . /", nil)

	assert.Equal(t, "new/00 was added, new/01 was added, new/02 was added, and 10 more files", causes[0].Text)
	assert.Len(t, causes[0].Reasons[0].Files, 10)
	assert.Equal(t, 3, causes[0].Reasons[0].More)
	assert.Equal(t, []string{"add .git to .dockerignore, unless the build needs it"}, causes[0].Advice)
}

func TestAdvice(t *testing.T) {
	const move = "move the copy at Dockerfile:2 below the install at line 3, unless that needs its files"
	copyOnly := func(files string) string {
		return "copy only " + files + " before the install at line 3, and move the copy at Dockerfile:2 below it"
	}

	for _, c := range []struct{ steps, edited, want string }{
		{"COPY . /|RUN npm ci --omit=dev && npm test", "src/main", copyOnly("package.json")},
		{"COPY . /|RUN pip install --no-cache-dir -r requirements.txt", "src/main", copyOnly("requirements.txt")},
		{"COPY . /|RUN go mod download", "src/main", copyOnly("go.mod and go.sum")},
		{"COPY src /|RUN apt-get update && apt-get -y install gcc", "src/main", move},
		{"COPY . /|RUN npm install -g typescript", "src/main", move},
		{"COPY . /|RUN npm ci", "package.json", ""},
		{"COPY . /|RUN pip install .", "src/main", ""},
		{"COPY . /|RUN yarn build", "src/main", ""},
		{"COPY src/main /|RUN npm ci", "src/main", ""},
		{"COPY .git /.git", ".git/HEAD", ""},
		{"COPY . /", "logs/app.log.1", "add **/*.log.* to .dockerignore, unless the build needs it"},
	} {
		p := newProject(t, "src/main", "package.json", "requirements.txt", "go.mod", "go.sum", ".git/HEAD")
		p.record("FROM a|"+c.steps, nil)
		p.write(c.edited)

		causes, _ := p.predict("FROM a|"+c.steps, nil)
		require.Len(t, causes, 1)
		assert.Equal(t, c.want, strings.Join(causes[0].Advice, "\n"), c.steps)
	}
}

func TestOnlyABuildCanTellWhatADownloadOrAStageGives(t *testing.T) {
	const dockerfile = "FROM a AS s|COPY x /|FROM a|RUN a|COPY --from=s /x /|RUN b"
	p := newProject(t, "x")
	p.record(dockerfile, nil)
	p.write("x")
	_, predictions := p.predict(dockerfile, nil)
	assert.Equal(t, map[int]report.Prediction{2: report.WillRun, 4: report.WillNotRun, 5: report.MayRun, 6: report.MayRun}, predictions)

	downloads := "FROM a|ADD --checksum=" + digest.FromString("").String() + " https://example.invalid/a /|ADD https://example.invalid/b /|RUN a"
	p.record(downloads, nil)
	causes, predictions := p.predict(downloads, nil)
	assert.Equal(t, map[int]report.Prediction{2: report.WillNotRun, 3: report.MayRun, 4: report.MayRun}, predictions)
	assert.Equal(t, "its download has no --checksum, and may have changed → 3 → 2", summary(causes))
}

func TestAStepThatDidNotFinishIsNotBlamedOnTheCache(t *testing.T) {
	const dockerfile = "FROM a|RUN a|RUN b|RUN c"
	p := newProject(t)
	p.record(dockerfile, map[int]report.StepStatus{3: report.Failed, 4: report.Stopped})

	causes, _ := p.predict(dockerfile, nil)
	assert.Equal(t, "it did not finish in the earlier run → 3 → 2", summary(causes))
}

func TestAChangeInACachedStepExplainsTheNext(t *testing.T) {
	p := newProject(t, "x")
	p.record("FROM a|COPY x /|RUN a|RUN b", nil)
	p.write("x")

	texts, _ := p.record("FROM a|COPY x /|RUN z|RUN b", map[int]report.StepStatus{2: report.Cached, 3: report.Cached})
	assert.Equal(t, map[int]string{4: "at line 3, the instruction changed; x changed"}, texts)
}

func TestABasesVariableIsNamedUnlessItsLayersChangedToo(t *testing.T) {
	p := newProject(t)
	p.baseEnv = []string{"VERSION=1"}
	p.record("FROM a:1|RUN a|RUN b", nil)
	p.baseEnv = []string{"VERSION=2"}

	causes, _ := p.predict("FROM a:1|RUN a|RUN b", nil)
	assert.Equal(t, "the base's variable VERSION changed → 2 → 2", summary(causes))
	causes, _ = p.predict("FROM a:2|RUN a|RUN b", nil)
	assert.Equal(t, "the base changed from a:1 to a:2 → 2 → 2", summary(causes))
}

func TestNoSecretIsShownOrRecorded(t *testing.T) {
	p := newProject(t)
	values := []string{rand.Text(), rand.Text(), rand.Text()}
	p.args["PLAIN"] = values[0]

	_, record := p.record("FROM a|ARG PLAIN|ENV DB_PASSWORD="+values[1]+"|RUN login "+values[1]+"|RUN b", nil)
	causes, _ := p.predict("FROM a|ENV DB_PASSWORD="+values[2]+"|RUN b", nil)
	require.Contains(t, causes[0].Text, "RUN login ***")

	text, err := json.Marshal([]any{record, causes})
	require.NoError(t, err)
	for _, value := range values {
		assert.NotContains(t, string(text), value)
	}
}

func baselineOf(t *testing.T, img report.Image) *why.Baseline {
	t.Helper()
	img.Name = "app"
	img.Platform = platform
	data, err := json.Marshal(report.Run{Version: report.Version, Started: time.Now(), Images: []report.Image{img}})
	require.NoError(t, err)

	path := filepath.Join(t.TempDir(), "report.json")
	require.NoError(t, os.WriteFile(path, data, 0o644))
	baseline, err := why.ReadBaseline(path, "report.json")
	require.NoError(t, err)
	return baseline
}

func TestABaselineWithoutASoundRecordLeadsToNoGuess(t *testing.T) {
	for _, record := range []string{"null", `{"format": 99}`, `{"format": 1, "steps": [{"parent": 7}]}`} {
		baseline := baselineOf(t, report.Image{
			Record: json.RawMessage(record),
			Bases:  []report.Base{{Ref: "a:1", Platform: platform}},
			Steps:  []report.Step{{Instruction: "RUN a"}, {Instruction: "RUN b"}},
		})

		causes, predictions := newProject(t).predict("FROM a:1|RUN a|RUN c", baseline)
		assert.Equal(t, map[int]report.Prediction{2: report.MayRun, 3: report.WillRun}, predictions)
		assert.Equal(t, "the baseline has no record of files and arguments, so the cause is not known → 2 → 1\n"+
			"the instruction is new, or changed → 3 → 1", summary(causes))
	}
}

func TestABaselineIsEnoughOnANewMachine(t *testing.T) {
	const dockerfile = "FROM a|COPY odd /|COPY x /"
	p := newProject(t, "odd/a b\n\"é", "x")
	_, record := p.record(dockerfile, nil)
	data, err := json.Marshal(record)
	require.NoError(t, err)

	other := newProject(t)
	require.NoError(t, os.CopyFS(other.dir, os.DirFS(p.dir)))
	other.write("x")
	causes, _ := other.predict(dockerfile, baselineOf(t, report.Image{Record: data}))
	assert.Equal(t, "x changed → 3 → 1", summary(causes))
}

func TestABadBaselineIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "old.json")
	_, err := why.ReadBaseline(path, "old.json")
	require.ErrorContains(t, err, "old.json cannot be read: no such file")

	for _, text := range []string{"", "<html>", "[]", `{"version": 1, "images": []}`, `{"version": 2, "started": "2026-01-01T00:00:00Z"}`} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
		_, err := why.ReadBaseline(path, "old.json")
		assert.ErrorContains(t, err, "old.json is not a run's report", text)
	}
}
