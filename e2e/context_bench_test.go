package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkUnchangedContext gives the CPU time, the daemon's included, of a cached build that copies 100,000 small
// files. Both programs write an OCI archive.
func BenchmarkUnchangedContext(b *testing.B) {
	dir, out := b.TempDir(), b.TempDir()
	require.NoError(b, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM scratch\nCOPY . /app\n"), 0o644))
	for i := range 100_000 {
		file := filepath.Join(dir, strconv.Itoa(i/100), strconv.Itoa(i))
		require.NoError(b, os.MkdirAll(filepath.Dir(file), 0o755))
		require.NoError(b, os.WriteFile(file, fmt.Appendf(nil, "%0200d", i), 0o644))
	}

	for _, command := range [][]string{
		{"buildctl", "build", "--frontend=dockerfile.v0", "--local=context=.", "--local=dockerfile=.", "--output=type=oci,dest=" + out + "/image.tar"},
		{"layerproof", "run", "--ca-bundle=none", "--out=" + out},
	} {
		b.Run(command[0], func(b *testing.B) {
			cold := cpuOf(b, dir, command)
			cpuOf(b, dir, command) // a file that has only just been written is read again

			var total time.Duration
			for b.Loop() {
				total += cpuOf(b, dir, command)
			}
			b.ReportMetric(cold.Seconds(), "cpu-s/first")
			b.ReportMetric(total.Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}

func cpuOf(b *testing.B, dir string, command []string) time.Duration {
	cmd := exec.CommandContext(b.Context(), command[0], command[1:]...)
	cmd.Dir = dir

	before := daemonCPU(b)
	printed, err := cmd.CombinedOutput()
	require.NoError(b, err, "%s", printed)
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime() + daemonCPU(b) - before
}

func daemonCPU(b *testing.B) time.Duration {
	const tick = 10 * time.Millisecond // of the times in /proc

	var total time.Duration
	for _, pid := range daemons(filepath.Join(scratch, "daemon")) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		require.NoError(b, err)

		// The 14th and 15th fields are the time in user mode and in the kernel.
		for _, field := range strings.Fields(string(stat))[13:15] {
			ticks, err := strconv.Atoi(field)
			require.NoError(b, err)
			total += time.Duration(ticks) * tick
		}
	}
	return total
}
