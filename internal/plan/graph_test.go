package plan_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/plan"
)

// planOf plans a Dockerfile as dockerfileInput gives it, on bases without triggers.
func planOf(t *testing.T, dockerfile string, args ...string) *plan.Plan {
	t.Helper()
	p, err := plan.Build(t.Context(), dockerfileInput(t, dockerfile, args...), baseTriggers{}.resolve)
	require.NoError(t, err)
	return p
}

func TestANodeIsListedOnceAndAfterItsInputs(t *testing.T) {
	p := planOf(t, "FROM a:1 AS build\nRUN make\nFROM build\nCOPY --link --from=build /x /y\nRUN --mount=from=build,target=/b true\n")

	var listed []*plan.Node
	for _, n := range p.Nodes() {
		for _, in := range n.Inputs {
			assert.True(t, slices.Contains(listed, in), "an input of line %d", n.Line())
		}
		assert.False(t, slices.Contains(listed, n), "line %d", n.Line())
		listed = append(listed, n)
	}

	require.Len(t, listed, 5, "the base, two RUNs, a linked layer and its merge")
	assert.Same(t, p.Root, listed[4])
}

func TestStagesThatStartAlikeShareNodesAndKeepTheirLines(t *testing.T) {
	p := planOf(t, "FROM a:1 AS one\nRUN make\nFROM a:1 AS two\nRUN make\nCOPY --from=one /x /y\n")

	require.Len(t, p.Runs(), 1)
	assert.Equal(t, []string{"2 RUN make", "4 RUN make"}, describeSteps(p.Runs()[0].Steps))
	assert.Equal(t, []string{"3 FROM a:1 AS two", "4 RUN make", "5 COPY --from=one /x /y"}, describeSteps(p.Shipping()))
}

func TestBasesHaveTheirFirstLineAndOnlyOneIsTheParent(t *testing.T) {
	p := planOf(t, "FROM docker.io/library/tools AS build\nFROM a:1\nCOPY --from=b:1 /x /x\nCOPY --from=build /y /y\nCOPY --from=b:1 /z /z\n")

	var bases []string
	for _, base := range p.Bases {
		bases = append(bases, fmt.Sprint(base.Line, " ", base.Ref, " ", base.Parent))
	}
	assert.Equal(t, []string{"1 tools:latest false", "2 a:1 true", "3 b:1 false"}, bases)
}

func TestWhatAPlanReadsOfItsContext(t *testing.T) {
	for steps, want := range map[string][]string{
		"COPY a.txt /\nCOPY ./a.txt *.go /src/": {"*.go", "a.txt"},
		"COPY --parents src/**/*.go /":          {"src"},
		"RUN --mount=source=lib,target=/l true": {"lib"},
		"COPY a.txt /\nCOPY . /":                nil,
		"RUN --mount=target=/all true":          nil,
	} {
		p := planOf(t, "FROM a:1\n"+steps+"\n")
		assert.Equal(t, want, p.Reads(p.Context), steps)
	}
}

func TestThePlanBeforeAStepHasThatStepsEnvironment(t *testing.T) {
	p := planOf(t, "FROM a:1\nRUN one\nENV A=early\nUSER app\nRUN two\nENV A=late\nRUN three\n")

	before := p.Before(p.Steps[2])

	assert.Equal(t, []string{"1 FROM a:1", "2 RUN one"}, describeSteps(before.Steps))
	assert.Contains(t, before.Config.Config.Env, "A=early")
	assert.Equal(t, "app", before.Config.Config.User)
}

func TestAnEpochSetsTheTimesOfWhatIsCopiedFromTheContext(t *testing.T) {
	const fromContext = 1
	for epoch, want := range map[string]int64{"": -1, "1000": 1000e9} {
		p := planOf(t, "FROM a:1\nCOPY a.txt /\n", "SOURCE_DATE_EPOCH="+epoch)
		assert.Equal(t, want, p.Root.Copies(fromContext)[0].Timestamp)
	}
}
