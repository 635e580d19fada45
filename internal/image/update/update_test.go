package update_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/update"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

func measure(t *testing.T, before, after *it.Builder) *report.Update {
	t.Helper()
	measured, err := update.Measure(t.Context(), after.Scan(t), update.Release{Name: "old", Image: before.OCI(t)})
	require.NoError(t, err)
	return measured
}

func file(name string, size int) it.Entry { return it.File(name, strings.Repeat(name, size)[:size]) }

func TestTheTwoFigures(t *testing.T) {
	a, b, c, d := it.Layer{file("a", 1000)}, it.Layer{file("b", 2000)}, it.Layer{file("c", 4000)}, it.Layer{file("d", 8000)}
	size := func(layers ...it.Layer) (sum int64) {
		for _, l := range layers {
			sum += int64(len(l.Tar()))
		}
		return sum
	}
	gzipped := it.New().Add(a.Tar(), it.Gzip).Add(b.Tar(), it.Gzip)

	for name, test := range map[string]struct {
		before, after *it.Builder
		bytes, chain  int64
	}{
		"the same image":           {it.New(a, b), it.New(a, b), 0, 0},
		"a layer more":             {it.New(a), it.New(a, b), size(b), size(b)},
		"a layer fewer":            {it.New(a, b), it.New(a), 0, 0},
		"a change in the middle":   {it.New(a, b, c), it.New(a, d, c), size(d), size(d, c)},
		"another order":            {it.New(a, b, c), it.New(a, c, b), 0, size(b, c)},
		"a new layer twice":        {it.New(a), it.New(a, b, c, b), size(b, c), size(b, c)},
		"another compression":      {gzipped, it.New(a, b), size(a, b), 0},
		"a release without layers": {it.New(), it.New(a), size(a), size(a)},
	} {
		t.Run(name, func(t *testing.T) {
			got := measure(t, test.before, test.after)
			assert.Equal(t, test.bytes, got.Bytes)
			assert.Equal(t, test.chain, got.ChainBytes)

			var inLines int64
			for _, line := range got.Lines {
				inLines += line.Bytes
			}
			assert.Equal(t, test.bytes, inLines)
		})
	}
}

func TestUnchangedContent(t *testing.T) {
	same, edited := file("same", 3000), file("edited", 1000)
	other := it.File("edited", strings.Repeat("x", 1000))
	moved := it.File("moved", same.Body)
	old := it.Layer{same, edited}

	for name, test := range map[string]struct {
		after *it.Builder
		share float64
	}{
		"only the times differ":         {it.New(it.Layer{same.At(5), edited.At(5)}), 1},
		"an edit that keeps the size":   {it.New(it.Layer{same, other}), 0.75},
		"a file that moved":             {it.New(it.Layer{moved, other}), 0.75},
		"a later step changes an owner": {it.New(old, it.Layer{same.Owner(7, 7), other}), 0.75},
		"another compression":           {it.New().Add(old.Tar(), it.Gzip), 1},
		"all is new":                    {it.New(it.Layer{other}), 0},
	} {
		t.Run(name, func(t *testing.T) {
			got := measure(t, it.New(old), test.after)
			require.Positive(t, got.Bytes)
			assert.InDelta(t, test.share*float64(got.Bytes), *got.Unchanged, 1)
		})
	}
}

func TestLinesAndPackagesThatCostTheBytes(t *testing.T) {
	npm := func(name, version string, size int) it.Layer {
		manifest := fmt.Sprintf(`{"name": %q, "version": %q}`, name, version)
		return it.Layer{it.File("node_modules/"+name+"/package.json", manifest), it.File("node_modules/"+name+"/index.js", strings.Repeat(version, size))}
	}
	base := it.Layer{file("base", 500)}
	before := it.New(base, append(npm("large", "1", 90_000), npm("small", "1", 10_000)...))
	after := it.New(base, append(npm("large", "1", 90_000), npm("small", "2", 10_000)...), it.Layer{file("notes", 10)})

	got := measure(t, before, after)
	require.Len(t, got.Lines, 2)
	assert.Equal(t, "RUN step 2", got.Lines[0].Instruction)
	assert.Equal(t, after.Layers[1].Size, got.Lines[0].Bytes)

	require.Len(t, got.Packages, 2)
	large, small := got.Packages[0], got.Packages[1]
	assert.Equal(t, report.UpdatePackage{Ecosystem: "npm", Name: "large", Version: "1", Bytes: large.Bytes, Unchanged: &large.Bytes}, large)
	assert.Equal(t, report.UpdatePackage{Ecosystem: "npm", Name: "small", Version: "2", Bytes: small.Bytes, Unchanged: new(int64(0))}, small)
	assert.InEpsilon(t, 9*small.Bytes, large.Bytes, 0.01)
}

func TestTheFiguresNeedNoLayerOfTheRelease(t *testing.T) {
	before, after := it.New(it.Layer{file("a", 100)}), it.New(it.Layer{file("b", 100)})
	clear(before.Blobs)

	got := measure(t, before, after)
	assert.Equal(t, after.Layers[0].Size, got.Bytes)
	assert.Equal(t, after.Layers[0].Size, got.ChainBytes)
	assert.Nil(t, got.Unchanged)
	assert.Contains(t, got.Note, "the layers of old could not be read")
	assert.Equal(t, []report.UpdateLine{{Origin: report.Origin{Layer: 1, Instruction: "RUN step 1"}, Bytes: got.Bytes}}, got.Lines)
}
