package secretscan

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// fromGo reads a file of the Go installation, for real content that each machine has.
func fromGo(b *testing.B, name string) []byte {
	root, err := exec.CommandContext(b.Context(), "go", "env", "GOROOT").Output()
	require.NoError(b, err)

	data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(root)), name))
	require.NoError(b, err)
	return data
}

func BenchmarkScanner(b *testing.B) {
	for kind, name := range map[string]string{"source": "src/net/http/server.go", "program": "bin/gofmt"} {
		b.Run(kind, func(b *testing.B) {
			data := fromGo(b, name)
			b.SetBytes(int64(len(data)))

			for b.Loop() {
				s := NewScanner(name)
				_, _ = s.Write(data) // it never fails
				require.Empty(b, s.Found())
			}
		})
	}
}

func BenchmarkRedact(b *testing.B) {
	log := strings.Repeat("npm http fetch GET 200 https://host/path/to/name-1.2.3.tgz 41ms (cache miss) attempt=1\n", 5000)
	b.SetBytes(int64(len(log)))

	for b.Loop() {
		Redact(log)
	}
}
