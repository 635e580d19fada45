package units

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "4096": 4096, "7 B": 7, "300MB": 300e6, "1.5 GiB": 3 << 29, "1kb": 1000, "4.35MB": 4_350_000, " 2TB ": 2e12} {
		n, err := ParseBytes(text)
		require.NoError(t, err)
		assert.Equal(t, want, n, text)
	}
	for _, text := range []string{"", "300M", "1,5GB", "1,000", "-1", "1.5", "1e3", "9999999TiB", "0." + strings.Repeat("1", 2_000_000) + "MB"} {
		_, err := ParseBytes(text)
		require.Error(t, err, "%.20s", text)
	}
}

func TestFormats(t *testing.T) {
	for n, want := range map[int64]string{999: "999 B", 1000: "1.0 kB", 999_949: "999.9 kB", 999_950: "1.0 MB", -1500: "-1.5 kB", math.MinInt64: "-9223372.0 TB"} {
		assert.Equal(t, want, Bytes(n))
	}
	assert.Equal(t, []string{"1.0 kB (1001 bytes)", "0.13 s", "12.3 s", "1 run", "0 runs"}, []string{Exact(1001), Seconds(0.126), Seconds(12.34), Count(1, "run"), Count(0, "run")})
}

func FuzzParseBytes(f *testing.F) {
	f.Add("1.5 GiB")
	f.Add("9223372036854775807")
	f.Fuzz(func(t *testing.T, text string) {
		if n, err := ParseBytes(text); err == nil {
			again, err := ParseBytes(fmt.Sprint(n))
			require.NoError(t, err)
			require.Equal(t, n, again)
		}
	})
}
