package plan_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
)

var amd64 = ocispec.Platform{OS: "linux", Architecture: "amd64"}

// dockerfileInput has a context with one file, a.txt. The arguments are written as NAME=VALUE.
func dockerfileInput(t testing.TB, dockerfile string, args ...string) plan.Input {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.txt"), nil, 0o644))

	in := plan.Input{
		File:          "Dockerfile",
		Dockerfile:    []byte(dockerfile),
		Context:       &plan.Folder{Dir: dir},
		Args:          map[string]string{},
		Platform:      amd64,
		BuildPlatform: amd64,
	}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		in.Args[name] = value
	}
	return in
}

// baseTriggers has the ONBUILD triggers of some images. Every reference is an image of one layer, but "missing:1".
type baseTriggers map[string][]string

func (b baseTriggers) of(base plan.Use) []string { return b[base.Ref] }

func (b baseTriggers) resolve(_ context.Context, ref string, platform ocispec.Platform) (*plan.Base, error) {
	if ref == "missing:1" {
		return nil, fmt.Errorf("there is no %s", ref)
	}

	base := &plan.Base{}
	base.Config.Platform = platform
	base.Config.RootFS.DiffIDs = []digest.Digest{digest.FromString(ref)}
	base.Config.Config.OnBuild = b[ref]
	return base, nil
}

// mistakesIn goes the way of a command: it surveys, and then it plans.
func mistakesIn(t *testing.T, in plan.Input, bases baseTriggers) problem.List {
	t.Helper()
	outline, err := plan.Survey(t.Context(), in)
	if err != nil {
		return problem.Of(err)
	}
	outline.WithTriggers(bases.of)

	_, err = plan.Build(t.Context(), in, bases.resolve)
	return problem.Of(err)
}

func describeSteps(steps []*plan.Step) []string {
	var described []string
	for _, s := range steps {
		described = append(described, fmt.Sprint(s.Line, " ", s.Instruction))
	}
	return described
}

func TestStepsHaveTheirLinesAndKnowWhetherTheyShip(t *testing.T) {
	bases := baseTriggers{
		"copies:1": {"COPY --from=build /tool /tool"},
		"names:1":  {"COPY --from=third:1 /tool /tool"},
		"needy:1":  {"COPY --from=missing:1 /tool /tool"},
	}
	for name, c := range map[string]struct {
		dockerfile, target string
		steps, shipping    []string
	}{
		"only layers are steps": {
			dockerfile: "FROM a:1\nENV A=1\nRUN one \\\n    two\nCOPY --link a.txt /\n",
			steps:      []string{"1 FROM a:1", "3 RUN one two", "5 COPY --link a.txt /"},
			shipping:   []string{"1 FROM a:1", "3 RUN one two", "5 COPY --link a.txt /"},
		},
		"a stage that is copied from does not ship": {
			dockerfile: "FROM a:1 AS build\nRUN make\nFROM scratch\nCOPY --from=build /x /x\n",
			steps:      []string{"1 FROM a:1 AS build", "2 RUN make", "4 COPY --from=build /x /x"},
			shipping:   []string{"4 COPY --from=build /x /x"},
		},
		"a target leaves out what follows it": {
			dockerfile: "FROM a:1 AS first\nRUN one\nFROM missing:1\nRUN two\n",
			target:     "FIRST",
			steps:      []string{"1 FROM a:1 AS first", "2 RUN one"},
			shipping:   []string{"1 FROM a:1 AS first", "2 RUN one"},
		},
		"a trigger needs a stage that copies from an image": {
			dockerfile: "FROM scratch AS build\nCOPY --from=third:1 /tool /tool\nFROM copies:1\n",
			steps:      []string{"2 COPY --from=third:1 /tool /tool", "3 FROM copies:1", "3 ONBUILD COPY --from=build /tool /tool"},
			shipping:   []string{"3 FROM copies:1", "3 ONBUILD COPY --from=build /tool /tool"},
		},
		"the image that a trigger names is no FROM": {
			dockerfile: "FROM names:1\n",
			steps:      []string{"1 FROM names:1", "1 ONBUILD COPY --from=third:1 /tool /tool"},
			shipping:   []string{"1 FROM names:1", "1 ONBUILD COPY --from=third:1 /tool /tool"},
		},
		"copying from an image sets off no trigger": {
			dockerfile: "FROM scratch\nCOPY --from=needy:1 /x /x\n",
			steps:      []string{"2 COPY --from=needy:1 /x /x"},
			shipping:   []string{"2 COPY --from=needy:1 /x /x"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := dockerfileInput(t, c.dockerfile)
			in.Target = c.target

			p, err := plan.Build(t.Context(), in, bases.resolve)
			require.NoError(t, err)
			assert.Equal(t, c.steps, describeSteps(p.Steps))
			assert.Equal(t, c.shipping, describeSteps(p.Shipping()))
		})
	}
}

func TestMistakesHaveTheirLineAndTheirCause(t *testing.T) {
	bases := baseTriggers{
		"copies:1": {"COPY --from=build /tool /tool"},
		"broken:1": {"NONSENSE here"},
		"crash:1":  {"# a note\n# check=skip=all\nRUN true"},
		"device:1": {"RUN --device=vendor.example/gpu=all true"},
	}
	runs := func(count int) string { return strings.Repeat("RUN true\n", count) }
	for name, c := range map[string]struct {
		dockerfile string
		args       []string
		line       int
		says       string
	}{
		"nothing":                         {"", nil, 0, "file with no instructions"},
		"no stage":                        {"ARG A=1\n", nil, 0, "no stages"},
		"UTF-16":                          {"F\x00R\x00O\x00M\x00", nil, 0, "UTF-16"},
		"CR line ends":                    {"FROM a:1\rRUN true\r", nil, 0, "lines end in CR alone"},
		"CR line ends after a comment":    {"# note\rFROM a:1\r\n", nil, 0, "lines end in CR alone"},
		"an unknown instruction":          {"FROM a:1\nCOPPY a b\n", nil, 2, "unknown instruction"},
		"a missing base":                  {"\nFROM missing:1\n", nil, 2, "there is no missing:1"},
		"a missing source":                {"FROM a:1\nCOPY b.txt /\n", nil, 2, "not in the build context"},
		"an image that a trigger needs":   {"FROM scratch AS build\nCOPY --from=missing:1 /a /a\nFROM copies:1\n", nil, 2, "there is no missing:1"},
		"a trigger that makes no sense":   {"\nFROM broken:1\n", nil, 2, "unknown instruction"},
		"a trigger that BuildKit dies of": {"FROM crash:1\n", nil, 0, "converter crashed"},
		"another frontend":                {"# syntax=example.invalid/other\nNONSENSE\n", nil, 1, "cannot be used"},
		"a frontend with a similar name":  {"# syntax=example.invalid/notdocker/dockerfile\nFROM a:1\n", nil, 1, "cannot be used"},
		"a frontend as an argument":       {"FROM a:1\n", []string{"BUILDKIT_SYNTAX=example.invalid/other"}, 0, "drop the build argument"},
		"a device":                        {"FROM a:1\nRUN --device=vendor.example/gpu=all true\n", nil, 2, "cannot pass a device on"},
		"a device in a trigger":           {"FROM device:1\n", nil, 1, "cannot pass a device on"},
		"Latin-1 in a RUN":                {"FROM a:1\n# caf\xe9\nRUN echo caf\xe9\n", nil, 3, "0xE9 is not UTF-8"},
		"Latin-1 on a later line":         {"FROM a:1\nRUN echo \\\n caf\xe9\n", nil, 3, "0xE9 is not UTF-8"},
		"Latin-1 in a RUN's document":     {"FROM a:1\nRUN <<EOF\ntrue\necho \xfc\nEOF\n", nil, 4, "0xFC is not UTF-8"},
		"Latin-1 in an argument":          {"FROM a:1\nARG A\nRUN true\n", []string{"A=caf\xe9"}, 0, "argument A is not UTF-8"},
		"a stage that is too long":        {"FROM scratch\n" + runs(2000), nil, limits.StageLayers + 2, "limit of 400 layers"},
		"too long with its base":          {"FROM a:1\n" + runs(limits.StageLayers), nil, limits.StageLayers + 1, "limit of 400 layers"},
		"too long with its parent":        {"FROM scratch AS a\n" + runs(300) + "FROM a\n" + runs(300), nil, limits.StageLayers + 3, "the stage stage-1"},
		"an epoch from the context":       {"FROM a:1\n", []string{"SOURCE_DATE_EPOCH=context"}, 0, `SOURCE_DATE_EPOCH is "context"`},
		"an epoch from a stage":           {"\nARG SOURCE_DATE_EPOCH=src\nFROM scratch AS src\nADD https://files.example/a /\n", nil, 2, "give a number of seconds"},
		"a check line that is mistyped":   {"# check=eror=true\nFROM a:1\n", nil, 1, `invalid check option "eror"`},
	} {
		t.Run(name, func(t *testing.T) {
			mistakes := mistakesIn(t, dockerfileInput(t, c.dockerfile, c.args...), bases)
			require.Len(t, mistakes, 1)
			assert.Equal(t, "Dockerfile", mistakes[0].File)
			assert.Equal(t, c.line, mistakes[0].Line)
			assert.Contains(t, mistakes[0].Message, c.says)
		})
	}
}

func TestWhatIsNoMistake(t *testing.T) {
	for name, dockerfile := range map[string]string{
		"the standard frontend":      "# syntax=docker.io/docker/dockerfile:1.7-labs\nFROM a:1\n",
		"a mirror with a folder":     "# syntax=mirror.example/hub/docker/dockerfile:1.7\nFROM a:1\n",
		"a mirror with a port":       "#syntax=mirror.example:5000/docker/dockerfile-upstream:master@sha256:" + strings.Repeat("a", 64) + "\nFROM a:1\n",
		"Latin-1 in a comment":       "FROM a:1\n# caf\xe9\nRUN true\n",
		"Latin-1 in a copied file":   "FROM a:1\nCOPY <<EOF /note\ncaf\xe9\nEOF\n",
		"CRLF line ends":             "FROM a:1\r\nRUN true\r\n",
		"a CR within a line":         "FROM a:1\nRUN echo a\rb\n",
		"the most layers":            "FROM a:1\n" + strings.Repeat("RUN true\n", limits.StageLayers-1),
		"a long stage that is spare": "FROM a:1\n" + strings.Repeat("RUN true\n", 500) + "FROM a:1\n",
		"a trigger on its own stage": "FROM a:1 AS parent\nONBUILD COPY --from=child /a /b\nFROM parent AS child\n",
	} {
		t.Run(name, func(t *testing.T) {
			assert.Empty(t, mistakesIn(t, dockerfileInput(t, dockerfile), nil))
		})
	}
}

func TestLatin1ThatTheConverterReplacesIsAWarning(t *testing.T) {
	p, err := plan.Build(t.Context(), dockerfileInput(t, "FROM a:1\n# caf\xe9\nENV A=caf\xe9\n"), baseTriggers{}.resolve)
	require.NoError(t, err)

	require.Len(t, p.Warnings, 1)
	assert.Equal(t, 3, p.Warnings[0].Line)
	assert.Contains(t, p.Warnings[0].Message, "0xE9 is not UTF-8")
}

func TestLatin1InAVariableIsReplacedWithNothingPrinted(t *testing.T) {
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	require.NoError(t, err)
	defer stderr.Close()
	defer func(usual *os.File) { os.Stderr = usual }(os.Stderr)
	os.Stderr = stderr

	// Only the form without = brings the bytes as far as the lexer.
	p := planOf(t, "# check=skip=all\nFROM a:1\nENV A caf\xe9\xe9\nENV B \\\n \xfc\nLABEL c \xe9\nWORKDIR /\xe9\nUSER \xe9\nVOLUME /\xe9\n")

	assert.Subset(t, p.Config.Config.Env, []string{"A=caf\ufffd\ufffd", "B=\ufffd"}, "one for each byte, as in BuildKit")
	assert.Len(t, p.Warnings, 6)
	printed, err := os.ReadFile(stderr.Name())
	require.NoError(t, err)
	assert.Empty(t, string(printed))
}

func TestAnArgumentOverridesAnEpochThatWouldBeRefused(t *testing.T) {
	const dockerfile = "ARG SOURCE_DATE_EPOCH=context\nFROM a:1\n"

	assert.EqualValues(t, 1000, planOf(t, dockerfile, "SOURCE_DATE_EPOCH=1000").Epoch.Unix())
	assert.Nil(t, planOf(t, dockerfile, "SOURCE_DATE_EPOCH=").Epoch)
}

func TestADownloadIsNamedWithoutItsCredentials(t *testing.T) {
	p, err := plan.Build(t.Context(), dockerfileInput(t, "FROM scratch\nADD https://me:word@files.example/a%20b.tar?sig=abc /\n"), nil)
	require.NoError(t, err)

	assert.Equal(t, "https://files.example/a%20b.tar", p.Steps[0].Nodes[0].URL())
	assert.Empty(t, p.Steps[0].Node().URL())
}

func conformanceDockerfiles(t testing.TB) []txtar.File {
	archive, err := txtar.ParseFile("../../e2e/testdata/conformance.txtar")
	require.NoError(t, err)

	var files []txtar.File
	words := strings.NewReplacer("BUSYBOX", "busybox.example/base:1", "WORLD", "world.example")
	for _, f := range archive.Files {
		if !strings.Contains(f.Name, ".") {
			files = append(files, txtar.File{Name: f.Name, Data: []byte(words.Replace(string(f.Data)))})
		}
	}
	return files
}

// No Dockerfile and no trigger ends in a stack trace, and quoting a Dockerfile moves none of its lines.
func FuzzPlan(f *testing.F) {
	for _, file := range conformanceDockerfiles(f) {
		f.Add(string(file.Data), "COPY --from=first /a /a")
	}
	f.Add("FROM scratch AS build\nCOPY --from=c /a /a\nFROM b AS self\n", "RUN --mount=from=build,target=/b --mount=from=self,target=/s true")
	f.Add("FROM b\nENV API_TOKEN a\\\nlong-value\nCOPY <<A <<B /root/.netrc\npassword x\nA\nB\n", "COPY --link --from=0 /a /a")

	in := dockerfileInput(f, "")
	f.Fuzz(func(t *testing.T, dockerfile, trigger string) {
		in.Dockerfile = []byte(dockerfile)
		bases := baseTriggers{"b:latest": {trigger}, "busybox.example/base:1": {trigger}}
		require.Equal(t, strings.Count(dockerfile, "\n"), strings.Count(in.Redacted(), "\n"))

		outline, _ := plan.Survey(t.Context(), in)
		outline.WithTriggers(bases.of)

		p, err := plan.Build(t.Context(), in, bases.resolve)
		if err != nil {
			return
		}
		for _, step := range p.Shipping() {
			p.Before(step)
		}
		for _, run := range p.Runs() {
			require.NotEmpty(t, run.Steps)
		}
	})
}
