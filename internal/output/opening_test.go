package output_test

import (
	"fmt"
	"html"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/report"
)

func writeVerbose(t *testing.T, format string, document any) string {
	var out strings.Builder
	require.NoError(t, output.Options{Verbose: true}.Write(&out, format, document))
	return out.String()
}

var (
	readmeChanged = report.Why{Text: "README.md changed", Reasons: []report.Reason{{Kind: report.ReasonFiles}}}
	follows       = report.Why{Text: "it follows line 7, which ran", Reasons: []report.Reason{{Kind: report.ReasonFollows}}}
	wideCopy      = report.Cause{
		Why: readmeChanged, Image: "web", File: "Dockerfile", Line: 7, Instruction: "COPY . .", Steps: 2, Seconds: 94, Bytes: 180e6,
		Advice: []string{"copy package.json first"},
	}
	install = report.Origin{Layer: 2, File: "Dockerfile", Line: 8, Instruction: "RUN npm ci"}
)

func sampleUpdate() *report.Update {
	return &report.Update{
		Since: "web:1", Bytes: 41e6, ChainBytes: 43e6, Unchanged: new(int64(39e6)),
		Lines:    []report.UpdateLine{{Origin: install, Bytes: 41e6, Unchanged: new(int64(39e6))}},
		Packages: []report.UpdatePackage{{Ecosystem: "npm", Name: "zod", Version: "4.1.0", Bytes: 7e6, Unchanged: new(int64(6e6))}},
	}
}

func sampleRun() *report.Run {
	step := func(line int, instruction string, status report.StepStatus, seconds float64, why *report.Why) report.Step {
		return report.Step{File: "Dockerfile", Line: line, Instruction: instruction, Status: status, Start: new(1.0), Seconds: &seconds, Why: why}
	}
	web := report.Image{
		Name: "web", Platform: "linux/amd64", Digest: "sha256:aa", Status: report.Fail, Contract: "contract.yaml",
		Size: &report.Sizes{Download: 70e6}, Update: sampleUpdate(),
		Layers: []report.Layer{{Origin: install, Download: 41e6, Stored: 180e6}},
		Steps: []report.Step{
			step(2, "RUN apt-get update", report.Cached, 0, nil),
			step(3, "WORKDIR /app", report.Cached, 0, nil),
			step(7, "COPY . .", report.Ran, 1, &readmeChanged),
			step(8, "RUN npm ci", report.Ran, 93, &follows),
		},
		Checks: []report.Check{
			{Name: "it starts", Status: report.Pass, Evidence: "exit 0"},
			{Name: "no keys", Status: report.Fail, File: "contract.yaml", Line: 4},
		},
		Mounts: []report.Mount{{Tool: "npm", Bytes: new(int64(5e6))}, {Tool: "ccache", Bytes: new(int64(0))}},
	}
	web.Steps[3].BesideExport = 20

	return &report.Run{
		Project: "shop", Seconds: 100, Images: []report.Image{web}, Causes: []report.Cause{wideCopy},
		Chain: []report.ChainLink{
			{Kind: "step", Image: "web", File: "Dockerfile", Line: 7, Instruction: "COPY . .", Seconds: 1},
			{Kind: "step", Image: "web", File: "Dockerfile", Line: 8, Instruction: "RUN npm ci", Seconds: 93},
			{Kind: "export", Image: "web", Seconds: 6},
		},
	}
}

func TestARunOpensWithWhatMatters(t *testing.T) {
	assert.Equal(t, `Failures in web  linux/amd64
  FAIL  no keys (contract.yaml:4)

Why steps ran
  README.md changed → line 7 `+"`COPY . .`"+` → 2 steps, 94.0 s, 180.0 MB
    copy package.json first

Updates
  41.0 MB  of  70.0 MB  web  since web:1

Slowest steps
  93.0 s*  Dockerfile:8  RUN npm ci
   1.00 s  Dockerfile:7  COPY . .

Largest layers to download
  41.0 MB  Dockerfile:8  RUN npm ci

The chain that set the total time
  93.0 s  Dockerfile:8  RUN npm ci
  6.00 s                export the layers
  1.00 s                1 shorter link

web  linux/amd64  sha256:aa
  line  status     time  added  Dockerfile
   2-3  cached        -      -  2 steps
     7  ran      1.00 s      -  COPY . .
                                ↳ README.md changed
     8  ran     93.0 s*      -  RUN npm ci
  time: build -, export -, seal -, checks -
  size: download 70.0 MB, stored 0 B, visible 0 B, hidden 0 B
  update: 41.0 MB since web:1, of which 39.0 MB is unchanged content; 43.0 MB on Docker's classic store
    download  unchanged  line
     41.0 MB    39.0 MB  Dockerfile:8 RUN npm ci
    download  unchanged  package
      7.0 MB     6.0 MB  zod 4.1.0 (npm)
  cache mounts that a plain docker build would not have: npm 5.0 MB
  FAIL  1 check, shown above
  pass  1 check

* ran beside an export of layers, which slows a step; `+"`compare`"+` times steps alone
--verbose shows what is folded here
FAIL shop: 1 check failed, 1 check passed (100.0 s)
`, write(t, "text", sampleRun()))
}

func TestEveryFormatSumsARunUp(t *testing.T) {
	for _, format := range []string{"text", "markdown", "html", "junit"} {
		out := html.UnescapeString(write(t, format, sampleRun()))
		for _, want := range []string{"README.md changed", "2 steps, 94.0 s, 180.0 MB", "copy package.json first", "export the layers", "ran beside an export"} {
			assert.Contains(t, out, want, format)
		}
		assert.NotContains(t, out, "ccache", "%s lists a mount that holds nothing", format)
	}
}

func TestEveryFormatShowsAnUpdate(t *testing.T) {
	documents := []any{
		sampleRun(),
		&report.Size{Update: sampleUpdate()},
		&report.Prune{Update: sampleUpdate()},
		&report.Comparison{Images: []report.ImageComparison{{Update: sampleUpdate()}}},
	}
	shown := map[string]string{}
	for _, document := range documents {
		for _, format := range output.Formats(document) {
			if format != "json" {
				shown[fmt.Sprintf("%T as %s", document, format)] = write(t, format, document)
			}
		}
	}

	run := sampleRun()
	run.Version = report.Version
	var annotations strings.Builder
	require.NoError(t, output.Stored(&annotations, "report.json", []byte(write(t, "json", run)), "github", ""))
	assert.Contains(t, annotations.String(), "::notice file=Dockerfile,line=8,")
	shown["annotations"] = annotations.String()

	for name, out := range shown {
		for _, want := range []string{"web:1", "41.0 MB", "43.0 MB", "39.0 MB", "Dockerfile:8", "zod 4.1.0 (npm)", "6.0 MB"} {
			assert.Contains(t, out, want, name)
		}
	}
}

func TestVerboseUnfolds(t *testing.T) {
	for format, folded := range map[string][]string{
		"text":     {"WORKDIR /app", "it starts — exit 0", follows.Text},
		"markdown": {"WORKDIR /app", "<details open>"},
		"html":     {`<input type="checkbox" checked>`, "↳ " + follows.Text},
	} {
		for _, text := range folded {
			assert.NotContains(t, write(t, format, sampleRun()), text, format)
			assert.Contains(t, writeVerbose(t, format, sampleRun()), text, format)
		}
	}
}

func TestQuickStepsAreFoldedOnlyInACrowd(t *testing.T) {
	run := func(count int) *report.Run {
		var steps []report.Step
		for line := 1; line <= count; line++ {
			instruction := fmt.Sprintf("ADD --chmod=0755 --chown=sandbox:sandbox https://downloads.example/tools/releases/tool-%d.tgz /opt/", line)
			steps = append(steps, report.Step{Line: line, Instruction: instruction, Status: report.Ran, Seconds: new(0.5), Bytes: new(int64(10))})
		}
		steps[9].Seconds = new(30.0)
		return &report.Run{Images: []report.Image{{Steps: steps}}}
	}

	few := write(t, "text", run(20))
	for line := 1; line <= 20; line++ {
		assert.Regexp(t, fmt.Sprintf(`%d  ran .* ADD .*/tool-%[1]d.tgz`, line), few)
	}
	assert.Regexp(t, `1-9 +ran +4.50 s +90 B +9 quick steps\n +10 +ran +30.0 s .*\n +11-200 .* 190 quick steps\n`, write(t, "text", run(200)))
}

func TestAPlanPredicts(t *testing.T) {
	plan := &report.Plan{Project: "shop", Engine: "buildkit", Causes: []report.Cause{wideCopy}, Images: []report.PlannedImage{{
		Name: "web", Platform: "linux/amd64", Dockerfile: "Dockerfile",
		Steps: []report.PlannedStep{
			{Line: 2, Instruction: "RUN apt-get update", Ships: true, Prediction: report.WillNotRun},
			{Line: 3, Instruction: "WORKDIR /app", Ships: true, Prediction: report.WillNotRun},
			{Line: 7, Instruction: "COPY . .", Ships: true, Prediction: report.WillRun, Why: &readmeChanged},
		},
	}}}

	out := write(t, "text", plan)
	assert.Regexp(t, "^Why steps would run\n  README.md changed → line 7", out)
	assert.Regexp(t, `2-3 +yes +be cached +2 steps\n +7 +yes +run +COPY . .\n +↳ README.md changed\n`, out)
	assert.Contains(t, writeVerbose(t, "text", plan), "WORKDIR /app")
}

func TestAStepOnNeitherSideIsRefused(t *testing.T) {
	const stored = `{"version": 1, "conditions": {}, "images": [{"name": "web", "steps": [{"a": null, "b": null}]}]}`
	err := output.Stored(io.Discard, "compare.json", []byte(stored), "text", "")
	assert.EqualError(t, err, "compare.json is damaged: step 1 of web is on neither side; run `layerproof compare` again")
}

// eachPointer calls visit with every pointer that a document has set.
func eachPointer(v reflect.Value, visit func(reflect.Value)) {
	switch v.Kind() { //nolint:exhaustive // the other kinds hold no pointer
	case reflect.Pointer:
		if !v.IsNil() {
			visit(v)
			eachPointer(v.Elem(), visit)
		}
	case reflect.Slice:
		for i := range v.Len() {
			eachPointer(v.Index(i), visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				eachPointer(value, visit)
			}
		}
	}
}

func TestAStoredReportMayLackAnyFigure(t *testing.T) {
	noise := report.Measure{A: &report.Summary{Low: new(1.0), High: new(2.0)}, B: &report.Summary{}, Percent: new(1.0), P: new(0.5), Verdict: report.Noise}
	more := noise
	more.Verdict = report.More
	step := report.StepComparison{A: &report.StepRef{Bytes: new(int64(1))}, B: &report.StepRef{}, Time: noise, CPU: &more, PeakMemory: &noise}
	comparison := &report.Comparison{Images: []report.ImageComparison{{Total: more, Update: sampleUpdate(), Steps: []report.StepComparison{step}}}}

	for _, document := range []any{comparison, sampleRun()} {
		eachPointer(reflect.ValueOf(document).Elem(), func(pointer reflect.Value) {
			kept := reflect.ValueOf(pointer.Interface())
			pointer.SetZero()
			for _, format := range output.Formats(document) {
				write(t, format, document)
			}
			pointer.Set(kept)
		})
	}
}
