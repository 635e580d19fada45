package size_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/layerproof/layerproof/internal/image/size"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

const kB = 1000

func measure(t it.T, layers ...it.Layer) *report.Size {
	return size.Measure(it.New(layers...).Scan(t), false)
}

func TestAdvice(t *testing.T) {
	app := it.Layer{it.Sized("srv/app/a", 100*kB), it.Sized("srv/app/lib/b", 50*kB)}
	cache := it.Layer{it.Sized("root/.npm/_cacache/a", 150*kB), it.Sized("root/.npm/_logs/b", 50*kB)}
	for name, c := range map[string]struct {
		layers []it.Layer
		want   []string
	}{
		"a cache deleted too late": {[]it.Layer{cache, app, {it.Whiteout("root/.npm")}}, []string{
			"deleted-too-late 200000 3: /root/.npm is deleted too late, in layer 3, RUN step 3. Delete it in the step that wrote it (layer 1, RUN step 1), or keep it on a cache mount.",
		}},
		"files deleted one by one": {[]it.Layer{{it.Sized("tmp/a", 60*kB), it.Sized("tmp/b", 60*kB)}, {it.Opaque("tmp")}}, []string{"deleted-too-late 120000 2: /tmp is"}},
		"folders deleted one by one": {[]it.Layer{{it.Sized("tmp/a/x", 60*kB), it.Sized("tmp/b/x", 60*kB)}, {it.Whiteout("tmp/a"), it.Whiteout("tmp/b")}},
			[]string{"deleted-too-late 120000 2: /tmp is"}},
		"a recursive chown": {[]it.Layer{app, {app[0].Owner(7, 7), app[1].Owner(7, 7)}}, []string{"recursive-chown 150000 2: /srv/app is stored again only to change its owner or mode"}},
		"a chmod":           {[]it.Layer{app, {app[0].Mode(0o755)}}, []string{"recursive-chown 100000 2: /srv/app/a is stored again"}},
		"caches in view, largest first": {[]it.Layer{cache, {it.Sized("var/lib/apt/lists/x_Packages", 300*kB)}},
			[]string{"cache-in-view 300000 2: /var/lib/apt/lists is a cache of apt.", "cache-in-view 200000 1: /root/.npm is a cache of npm."}},
		"a cache that the installed files link to": {[]it.Layer{{
			it.Sized("root/.cache/uv/a", 500*kB), it.Link("venv/a", "root/.cache/uv/a"), it.Sized("root/.cache/uv/b", 100*kB), it.Link("root/.cache/uv/c", "root/.cache/uv/b"),
		}}, []string{"cache-in-view 100000 1: /root/.cache/uv is a cache of uv."}},
		"an upgrade":           {[]it.Layer{app, {it.Sized("srv/app/a", 101*kB)}}, nil},
		"too little to matter": {[]it.Layer{app, {it.Whiteout("srv/app/lib"), it.Sized("root/.npm/a", kB)}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			advice := measure(t, c.layers...).Advice
			require.Len(t, advice, len(c.want))
			for i, a := range advice {
				assert.Contains(t, fmt.Sprintf("%s %d %d: %s", a.Cause, a.Saves, a.Origin.Layer, a.Message), c.want[i])
			}
		})
	}
}

func TestHiddenByFolder(t *testing.T) {
	var got []string
	for _, h := range measure(t,
		it.Layer{it.Sized("src/a/x", 30), it.Sized("src/b/y", 40), it.Sized("etc/conf", 5), it.Sized("top", 1)},
		it.Layer{it.Sized("src/c", 20), it.Sized("etc/conf", 6)},
		it.Layer{it.Whiteout("src"), it.Whiteout("top")},
	).HiddenIn {
		got = append(got, fmt.Sprintf("%s %d +%d -%d", h.Path, h.Bytes, h.AddedBy.Layer, h.HiddenBy.Layer))
	}
	assert.Equal(t, []string{"/src 70 +1 -3", "/src 20 +2 -3", "/etc/conf 5 +1 -2", "/top 1 +1 -3"}, got)
}

func TestLargest(t *testing.T) {
	assert.Equal(t, []report.Folder{{Path: "/usr", Visible: 800}, {Path: "/usr/lib/node", Visible: 600}, {Path: "/opt/app", Visible: 100}},
		measure(t, it.Layer{it.Sized("usr/lib/node/a", 600), it.Sized("usr/b", 200), it.Sized("opt/app/c", 100), it.Sized("kernel", 300), it.Sized("etc/d", 1)}).Largest)
	assert.Equal(t, []report.Folder{{Path: "/", Visible: 300}}, measure(t, it.Layer{it.Sized("app", 300)}).Largest)
	assert.Empty(t, measure(t).Largest)
}

func TestFilesListsEveryEntry(t *testing.T) {
	img := it.New(it.Layer{it.File("a", "x").Mode(0o4755).Owner(1, 2), it.Link("b", "a")}, it.Layer{it.Whiteout("a")}).Scan(t)
	assert.Empty(t, size.Measure(img, false).Layers[0].Files)
	layers := size.Measure(img, true).Layers
	assert.Equal(t, []report.Entry{{Path: "/a", Type: "file", Size: 1, Mode: "4755", UID: 1, GID: 2}, {Path: "/b", Type: "hardlink", Mode: "0644", Target: "/a"}}, layers[0].Files)
	assert.Equal(t, []report.Entry{{Path: "/a", Type: "whiteout", Mode: "0000"}}, layers[1].Files)
}

func TestThePartsAddUp(t *testing.T) {
	it.Property(t, 50, func(t *rapid.T) {
		s := measure(t, it.Stack(t)...)
		require.Equal(t, [2]int64{s.Visible, s.Hidden}, [2]int64{s.Folders.Visible, s.Folders.Hidden})
		var hidden int64
		for _, h := range s.HiddenIn {
			hidden += h.Bytes
		}
		if len(s.HiddenIn) < 15 {
			require.Equal(t, s.Hidden, hidden)
		}
	})
}

func BenchmarkMeasure(b *testing.B) {
	for _, c := range [][2]int{{10_000, 10}, {100_000, 10}, {100_000, 100}} {
		b.Run(fmt.Sprintf("files=%d/layers=%d", c[0], c[1]), func(b *testing.B) {
			img := it.Many(c[0], c[1]).Scan(b)
			b.ReportAllocs()
			for b.Loop() {
				require.NotEmpty(b, size.Measure(img, false).HiddenIn)
			}
		})
	}
}
