package seal_test

import (
	"cmp"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/seal"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

// pyc gives a compiled file: a magic number, the words of its header, and code.
func pyc(name string, magic uint16, words ...uint32) it.Entry {
	head := append(binary.LittleEndian.AppendUint16(nil, magic), "\r\n"...)
	for _, word := range words {
		head = binary.LittleEndian.AppendUint32(head, word)
	}
	return it.File(name, string(head)+"compiled code")
}

func contentOf(t *testing.T, img *image.Image, name string) []byte {
	f, err := img.Tree().Stat(name)
	require.NoError(t, err)
	data, err := img.ReadFile(t.Context(), f)
	require.NoError(t, err)
	return data
}

func TestCompiledPythonStaysCurrentOrStale(t *testing.T) {
	const (
		python313, python36, python27, pypy310 = 3571, 3379, 62211, 384

		cached = "lib/__pycache__/m.cpython-313.pyc"
		stable = 946684800 // the time of the files in a stable base
	)
	source := func(time int64) it.Entry { return it.File("lib/m.py", "source").At(time) }

	cases := map[string]struct {
		base, own it.Layer
		compiled  string // if it is not cached
		field     int    // where the time is, if not at 8
		current   bool
	}{
		"current":   {own: it.Layer{source(50), pyc(cached, python313, 0, 50, 6)}, current: true},
		"stale":     {own: it.Layer{source(60), pyc(cached, python313, 0, 50, 6)}},
		"PyPy":      {own: it.Layer{source(50), pyc(cached, pypy310, 0, 50, 6)}, current: true},
		"3.6":       {own: it.Layer{source(50), pyc(cached, python36, 50, 6)}, field: 4, current: true},
		"2.7":       {own: it.Layer{source(50), pyc("lib/m.pyc", python27, 50)}, compiled: "lib/m.pyc", field: 4, current: true},
		"optimised": {own: it.Layer{source(50), pyc("lib/__pycache__/m.cpython-313.opt-2.pyc", python313, 0, 50, 6)}, compiled: "lib/__pycache__/m.cpython-313.opt-2.pyc", current: true},
		"prefix":    {own: it.Layer{source(50), pyc("cache/lib/m.cpython-313.pyc", python313, 0, 50, 6)}, compiled: "cache/lib/m.cpython-313.pyc", current: true},
		"symlink":   {own: it.Layer{it.File("etc/m.py", "source").At(50), it.Symlink("lib/m.py", "/etc/m.py"), pyc(cached, python313, 0, 50, 6)}, current: true},

		"stale with the stable time":     {own: it.Layer{source(60), pyc(cached, python313, 0, stable, 6)}},
		"the source is in the base":      {base: it.Layer{source(50)}, own: it.Layer{pyc(cached, python313, 0, 50, 6)}, current: true},
		"a chown of the base's source":   {base: it.Layer{source(50), pyc(cached, python313, 0, 50, 6)}, own: it.Layer{source(50).Owner(1, 1)}, current: true},
		"an edit of a stable base's one": {base: it.Layer{source(stable), pyc(cached, python313, 0, stable, 6)}, own: it.Layer{it.File("lib/m.py", "edited")}},
	}

	cache := pruneStore(t)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			built := it.New(c.base, c.own)
			built.Config.Config.Env = []string{"PYTHONPYCACHEPREFIX=/cache"}
			img := regroup(t, cache, built.OCI(t), seal.RegroupOptions{Keep: 1})

			compiled, field := cmp.Or(c.compiled, cached), cmp.Or(c.field, 8)
			before, after := contentOf(t, built.Scan(t), compiled), contentOf(t, img, compiled)
			f, err := img.Tree().Stat("lib/m.py")
			require.NoError(t, err)
			assert.Equal(t, c.current, int64(binary.LittleEndian.Uint32(after[field:])) == f.ModTime)

			copy(after[field:field+4], before[field:])
			assert.Equal(t, before, after, "nothing but the time may change")
		})
	}
}

func TestOnlyATimeIsPatched(t *testing.T) {
	files := it.Layer{
		it.File("m.py", "source").At(50),
		pyc("__pycache__/m.checked.pyc", 3571, 3, 50, 50),
		pyc("__pycache__/m.unchecked.pyc", 3571, 1, 50, 50),
		it.File("__pycache__/m.text.pyc", "this is no compiled file"),
		it.File("__pycache__/m.short.pyc", "ab\r\n"),
		pyc("m.bin", 3571, 0, 50, 6),
	}
	img := regroup(t, pruneStore(t), it.New(files).OCI(t), seal.RegroupOptions{})

	for _, f := range files {
		assert.Equal(t, f.Body, string(contentOf(t, img, f.Header.Name)), f.Header.Name)
	}
}
