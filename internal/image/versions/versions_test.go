package versions

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var cases = []struct {
	ecosystem, version, bounds string
	in                         bool
}{
	{"npm", "1.10.0", ">=1.9, <2", true}, {"npm", "1.10.0", "1.1.*", false}, {"npm", "1.2.0", "1.2", true}, {"npm", "2.0.0-rc.1", ">=2", false},
	{"npm", "3.1.0", "<2 || >=3", true}, {"npm", "1.2.3", "!=1.2.*", false}, {"npm", "1.2.3", "> 1.2.3", false}, {"npm", "1.2.3", "<=1.2.3", true},
	{"dpkg", "1:2.47.3-0+deb13u1", "2.47.3", true}, {"dpkg", "1:2.47.3-1", ">=2:1", false}, {"dpkg", "2.41-12", ">=2.41-9", true},
	{"dpkg", "1.0~rc1-1", "<1.0", true}, {"dpkg", "1.01-1", "1.1", true}, {"dpkg", "2025b-4", ">2025a", true},
	{"apk", "1.2.5-r9", "1.2.5", true}, {"apk", "1.2.5-r10", ">1.2.5-r9", true}, {"apk", "1.0_rc1-r0", "<1.0", true},
	{"python", "2.1.0+cpu", "2.1.0", true}, {"python", "2.1.0+cpu", "2.1.0+cu121", false}, {"python", "1.0.post1", ">1.0", true}, {"python", "1.0rc1", "==1.0", false},
}

func TestHas(t *testing.T) {
	for _, c := range cases {
		var r Range
		require.NoError(t, r.UnmarshalText([]byte(c.bounds)))
		in, err := r.Has(c.ecosystem, c.version)
		require.NoError(t, err)
		assert.Equal(t, c.in, in, "%+v", c)
	}
}

func TestWhatCannotBeRead(t *testing.T) {
	for _, text := range []string{"", "latest", "^1.2", "~=1.2", ">=1.*", "1 ||", "1.0 - 2.0"} {
		require.ErrorContains(t, new(Range).UnmarshalText([]byte(text)), "is not a version or a range", text)
	}
	var r Range
	require.NoError(t, r.UnmarshalText([]byte(">=1")))
	for _, ecosystem := range []string{"npm", "dpkg", "apk", "python"} {
		_, err := r.Has(ecosystem, "nightly build")
		require.ErrorContains(t, err, "cannot be compared with 1", ecosystem)
	}
}

func FuzzRange(f *testing.F) {
	for _, c := range cases {
		f.Add(c.version, c.bounds)
	}
	f.Fuzz(func(t *testing.T, version, bounds string) {
		var r Range
		if r.UnmarshalText([]byte(bounds)) != nil {
			return
		}
		for _, ecosystem := range []string{"npm", "dpkg", "apk", "python"} {
			limit := r.alternatives[0][0].version
			equal, errEqual := bound{"=", limit}.holds(ecosystem, version)
			other, errOther := bound{"!=", limit}.holds(ecosystem, version)
			require.True(t, equal != other || errEqual != nil && errOther != nil)
		}
	})
}
