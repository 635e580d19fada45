package pipeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/pipeline"
)

// BenchmarkPlan shows that the time for each step stays the same as a Dockerfile grows. One stage cannot have that many
// steps, so they are in stages of 50.
func BenchmarkPlan(b *testing.B) {
	b.Setenv("BUILDKIT_HOST", "")
	for _, steps := range []int{50, 500, 2000} {
		b.Run(fmt.Sprint(steps, " steps"), func(b *testing.B) { benchmarkPlan(b, steps, 50) })
	}
	b.Run("400 steps in one stage", func(b *testing.B) { benchmarkPlan(b, 400, 400) })
}

func benchmarkPlan(b *testing.B, steps, inStage int) {
	var dockerfile strings.Builder
	for step := range steps {
		stage := step / inStage
		if step%inStage == 0 {
			fmt.Fprintf(&dockerfile, "FROM scratch AS part%d\nENV PART=%d\n", stage, stage)
		}

		if step%inStage == 0 && stage > 0 {
			fmt.Fprintf(&dockerfile, "COPY --from=part%d /out /out\n", stage-1)
		} else {
			fmt.Fprintf(&dockerfile, "RUN npm install package-%d > /out/%d\n", step, step)
		}
	}

	dir := b.TempDir()
	require.NoError(b, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(dockerfile.String()), 0o644))
	b.Chdir(dir)
	opts := pipeline.Options{CacheDir: b.TempDir()}

	for b.Loop() {
		planned, err := pipeline.Plan(b.Context(), opts)
		require.NoError(b, err)
		require.Len(b, planned.Images[0].Steps, steps)
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*steps), "µs/step")
}
