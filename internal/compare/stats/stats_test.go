package stats

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

func TestOrderIsBalanced(t *testing.T) {
	assert.Equal(t, []int{0, 1, 1, 0, 0, 1}, Order(3))
	for runs := 1; runs <= 12; runs++ {
		var count, position [2]int
		for i, side := range Order(runs) {
			count[side]++
			position[side] += i
		}
		assert.Equal(t, [2]int{runs, runs}, count)
		assert.Equal(t, runs%2, position[1]-position[0], "a steady drift falls on both sides alike")
	}
}

func TestVerdicts(t *testing.T) {
	low, high := []float64{13, 10, 12, 11}, []float64{23, 20, 22, 24}
	for _, c := range []struct {
		a, b []float64
		want report.Verdict
	}{
		{low, high, report.More}, {high, low, report.Less}, {low[:3], high[:3], report.TooFew}, {nil, high, report.TooFew},
		{low, []float64{9, 30, 31, 32}, report.Noise}, {make([]float64, 6), make([]float64, 6), report.Noise},
	} {
		m := Measure("time", "seconds", c.a, c.b)
		assert.Equal(t, c.want, m.Verdict, "%v", c)
		assert.Equal(t, c.want == report.TooFew, m.P == nil)
	}
	m := Measure("time", "seconds", low, []float64{23, 20, 22, 24, 23, 25})
	assert.InDelta(t, 100, *m.Percent, 1e-9)
	assert.Nil(t, m.A.Low, "four samples do not bound a median")
	assert.Equal(t, []float64{20, 25, 13}, []float64{*m.B.Low, *m.B.High, m.A.Samples[0]})
}

func TestTheFalseAlarmRateIsAsStated(t *testing.T) {
	rate := func(slowdown, drift float64) float64 {
		const trials = 2000
		random, alarms := rand.New(rand.NewPCG(1, 2)), 0
		for range trials {
			var samples [2][]float64
			for i, side := range Order(DefaultRuns) {
				samples[side] = append(samples[side], 60*math.Exp(0.05*random.NormFloat64())*(1+drift*float64(i))*(1+slowdown*float64(side)))
			}
			if Measure("", "", samples[0], samples[1]).Verdict != report.Noise {
				alarms++
			}
		}
		t.Logf("slowdown %g, drift %g: %d of %d", slowdown, drift, alarms, trials)
		return float64(alarms) / trials
	}
	// With six runs, the largest level under Alpha that the test can have is 38/924.
	assert.InDelta(t, 38.0/924, rate(0, 0), 0.012)
	assert.Less(t, rate(0, 0.02), Alpha)
	assert.Greater(t, rate(0.15, 0), 0.9)
}

func build(seconds float64, download int64, instructions ...string) report.Image {
	img := report.Image{Name: "app", Size: &report.Sizes{Download: download}, Phases: report.Phases{Build: &seconds, Export: new(0.0), Seal: new(0.0)}, Steps: steps(instructions...)}
	for i := range img.Steps {
		img.Steps[i].Seconds = &seconds
	}
	return img
}

func compared(download int64, seconds ...float64) report.ImageComparison {
	var a, b []report.Image
	for i, s := range seconds {
		a, b = append(a, build(100+float64(i)/10, 1000, "RUN make")), append(b, build(s, download, "COPY . .", "RUN make"))
	}
	return Image(a[0], b[0], a, b)
}

func TestStepsAreComparedAcrossMovedLines(t *testing.T) {
	c := compared(1000, 110, 111, 112, 113)
	require.Len(t, c.Steps, 2)
	assert.Equal(t, []any{report.OneSide, report.More, 1, 2}, []any{c.Steps[0].Time.Verdict, c.Steps[1].Time.Verdict, c.Steps[1].A.Line, c.Steps[1].B.Line})
	assert.Nil(t, c.Steps[1].CPU, "what was not measured is not shown")
}

func TestGates(t *testing.T) {
	slower, noisy := compared(1100, 110, 111, 112, 113), compared(900, 90, 150, 160, 170)
	broken := noisy
	broken.ContractB = &report.ContractResult{Status: report.Fail}
	for _, c := range []struct {
		size, time string
		image      report.ImageComparison
		passed     bool
	}{
		{"", "", slower, true}, {"10%", "", slower, true}, {"9.9%", "", slower, false}, {"100B", "", slower, true}, {"0", "", slower, false}, {"0", "", noisy, true},
		{"", "5%", slower, false}, {"", "10s", slower, false}, {"", "1m", slower, true}, {"", "5%", noisy, true}, {"", "", broken, false},
	} {
		gates, err := ParseGates(c.size, c.time, 4)
		require.NoError(t, err)
		comparison := report.Comparison{Images: []report.ImageComparison{c.image}}
		Judge(&comparison, gates)
		assert.Equal(t, c.passed, comparison.Passed, "size %q, time %q: %v", c.size, c.time, comparison.Gates)
	}
	stopped := report.Comparison{Error: &report.Problem{}}
	Judge(&stopped, Gates{})
	assert.False(t, stopped.Passed)
}

func TestGatesThatAreRefused(t *testing.T) {
	for _, text := range []string{"5", "-5%", "NaN%", "Inf%", "5,5%", "-1s", "much"} {
		_, err := ParseGates(text, "", 6)
		require.ErrorContains(t, err, "is not a limit like 5% or 10MB", text)
		_, err = ParseGates("", text, 6)
		require.ErrorContains(t, err, "is not a limit like 5% or 30s", text)
	}
	_, err := ParseGates("", "5%", 3)
	require.ErrorContains(t, err, "could never fire; give --runs 4 or more")
}

// steps reads "instruction" or "instruction@stage".
func steps(texts ...string) (all []report.Step) {
	for i, text := range texts {
		instruction, stage, _ := strings.Cut(text, "@")
		all = append(all, report.Step{Line: i + 1, Stage: stage, Instruction: instruction})
	}
	return all
}

func TestMatchSteps(t *testing.T) {
	for name, c := range map[string][3]string{
		"moved":                      {"RUN a;RUN b", "RUN b;RUN a", "[[1 0] [0 1]]"},
		"removed and added":          {"RUN a;RUN b;RUN c", "RUN a;COPY b .;RUN c", "[[0 0] [-1 1] [1 -1] [2 2]]"},
		"repeated":                   {"RUN a;RUN a", "RUN a;RUN a;RUN a", "[[0 0] [1 1] [-1 2]]"},
		"a stage renamed":            {"RUN a@old", "RUN a@new", "[[0 0]]"},
		"the same step, a new stage": {"RUN npm ci@app", "RUN npm ci@test;RUN npm ci@app", "[[-1 0] [0 1]]"},
		"edited, after a new step":   {"RUN pip install a b", "RUN pip install x y;RUN pip install a b c", "[[-1 0] [0 1]]"},
	} {
		assert.Equal(t, c[2], fmt.Sprint(MatchSteps(steps(strings.Split(c[0], ";")...), steps(strings.Split(c[1], ";")...))), name)
	}
}

func BenchmarkMatchSteps(b *testing.B) {
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint("steps=", count), func(b *testing.B) {
			var before []report.Step
			for i := range count {
				before = append(before, report.Step{Instruction: fmt.Sprint("RUN make ", i)})
			}
			after := slices.Concat(steps("RUN make all"), before[1:])
			for b.Loop() {
				require.Len(b, MatchSteps(before, after), count)
			}
		})
	}
}
