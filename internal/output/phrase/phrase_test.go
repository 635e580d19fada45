package phrase

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/layerproof/layerproof/report"
)

func TestTextCannotActOnATerminalOrARunner(t *testing.T) {
	assert.Equal(t, `é 日本 \x1b[2J\r\n\u202e\u2028\u009b\xff`, Escape("é 日本 \x1b[2J\r\n\u202e\u2028\u009b\xff"))
	assert.Equal(t, []string{"a    b", `c\a`}, Lines("a\tb\r\nc\a\n"))
	for line, want := range map[string]string{"  ::error::x": `  \x3a:error::x`, "a ##[group]": `a #\x23[group]`, "std::vector": "std::vector"} {
		assert.Equal(t, want, Inert(line))
	}
}

func TestCutting(t *testing.T) {
	assert.Equal(t, []string{"日本語", "日…"}, []string{Shorten("日本語", 3), Shorten("日本語", 2)})
	assert.Equal(t, "100%\ndone", Tail("first\n1%\r100%\r\ndone\n\n", 2))
}

func TestOrigin(t *testing.T) {
	assert.Equal(t, "layer 2", Origin(report.Origin{Layer: 2}))
	assert.Equal(t, "layer 2, Dockerfile:7 RUN make", Origin(report.Origin{Layer: 2, File: "Dockerfile", Line: 7, Instruction: "RUN make"}))
}

func TestVerdict(t *testing.T) {
	run := &report.Run{Project: "p", Images: []report.Image{{Status: report.Pass}}}
	assert.Equal(t, "PASS p: 1 image built, for which no contract was checked", Verdict(run))
	run.Images = []report.Image{{Status: report.Fail, Contract: "c", Checks: []report.Check{{Status: report.Pass}, {Status: report.Fail}, {Status: report.Pass}}}}
	assert.Equal(t, "FAIL p: 1 check failed, 2 checks passed", Verdict(run))
	run.Images = append(run.Images, report.Image{Status: report.Error, Error: &report.Problem{}})
	assert.Equal(t, "ERROR p: 1 image could not be built, 1 check failed, 2 checks passed", Verdict(run))
}

func TestOnlyASupportedChangeHasAPercentage(t *testing.T) {
	for verdict, want := range map[report.Verdict]string{
		report.More: "+12.0% (p=0.010)", report.Noise: "within the noise (p=0.010)", report.TooFew: "too few runs", report.OneSide: "only in B",
	} {
		assert.Equal(t, want, Change(report.Measure{Verdict: verdict, Percent: new(12.0), P: new(0.01)}))
	}
}

func TestComparison(t *testing.T) {
	for want, c := range map[string]report.Comparison{
		"PASS p, b against a: compared, with no gate set":   {Passed: true},
		"PASS p, b against a: 1 gate held":                  {Passed: true, Gates: []report.Gate{{Passed: true}}},
		"FAIL p, b against a: 1 gate fired":                 {Gates: []report.Gate{{Passed: true}, {}}},
		"FAIL p, b against a: B does not meet its contract": {},
		"ERROR p, b against a: stopped after 3 samples":     {Error: &report.Problem{}, Conditions: report.Conditions{Order: "ABB"}},
	} {
		c.Project, c.A.Name, c.B.Name = "p", "a", "b"
		assert.Equal(t, want, Comparison(&c))
	}
}
