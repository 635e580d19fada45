package imagetest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	cappedTest = "LAYERPROOF_CAPPED_TEST"
	// The caps tell a refusal from a runaway. They are too loose to measure anything, even on a busy machine.
	memoryCap = 768 << 20
	timeCap   = time.Minute
)

// Capped runs the body of the calling test in a child process, which is ended if it takes much memory or time.
func Capped(t *testing.T, body func()) {
	t.Helper()

	// The child is this same test, run again.
	if os.Getenv(cappedTest) == t.Name() {
		go watchMemory()
		body()
		return
	}

	ctx, cancel := context.WithTimeout(t.Context(), timeCap)
	defer cancel()

	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	child := exec.CommandContext(ctx, os.Args[0], "-test.v", "-test.run", only)
	child.Env = append(os.Environ(), cappedTest+"="+t.Name(), "GORACE=atexit_sleep_ms=0")

	out, err := child.CombinedOutput()
	require.NoError(t, err, "%.4000s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
}

// watchMemory stands in for a limit on the address space, under which the race detector cannot start.
func watchMemory() {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(5 * time.Millisecond) {
		metrics.Read(heap)
		if heap[0].Value.Uint64() > memoryCap {
			fmt.Println("the test went over its memory cap")
			os.Exit(3)
		}
	}
}
