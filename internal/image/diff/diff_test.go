package diff_test

import (
	"archive/tar"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/diff"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

func compare(t *testing.T, a, b *it.Builder, opts diff.Options) *report.Diff {
	d, err := diff.Images(t.Context(), a.Scan(t), b.Scan(t), opts)
	require.NoError(t, err)
	return d
}

func lines(changes []report.PathChange) (all []string) {
	for _, c := range changes {
		all = append(all, fmt.Sprint(c.Path, " ", c.Change, " ", c.Details))
	}
	return all
}

func TestPaths(t *testing.T) {
	device := it.Special(tar.TypeChar, "device")
	device.Header.Devminor = 3
	d := compare(t, it.New(it.Layer{
		it.File("content", "a"), it.Special(tar.TypeChar, "device"), it.File("gone/x", ""), it.File("mode", ""), it.File("owner", ""), it.File("same", "s"),
		it.Symlink("target", "a"), it.File("type", ""), it.File("xattrs", ""),
	}), it.New(it.Layer{
		it.File("content", "b"), device, it.File("mode", "").Mode(0o4644), it.File("new", ""), it.File("owner", "").Owner(0, 7), it.File("same", "s").At(5),
		it.Symlink("target", "b"), it.Dir("type"), it.File("xattrs", "").Xattr("user.a", "b"),
	}), diff.Options{})
	assert.False(t, d.Equal)
	assert.Equal(t, []string{
		"/content changed [{content ca978112ca1b (1 bytes) 3e23e8160039 (1 bytes)}]", "/device changed [{device 0,0 0,3}]", "/gone removed []", "/gone/x removed []",
		"/mode changed [{mode 0644 4644}]", "/new added []", "/owner changed [{owner 0:0 0:7}]", "/target changed [{target a b}]", "/type changed [{type file dir}]",
		`/xattrs changed [{xattrs [] ["user.a":"b"]}]`,
	}, lines(d.Paths))
}

func TestTimesAndLayersCountOnlyWhenAsked(t *testing.T) {
	a := it.New(it.Layer{it.File("a", "x"), it.Link("b", "a")})
	b := it.New(it.Layer{it.Dir(".").Mode(0o700), it.File("b", "x").At(0), it.File("tmp/junk", "x")}, it.Layer{it.File("a", "x"), it.Whiteout("tmp")})
	assert.True(t, compare(t, a, b, diff.Options{}).Equal)
	assert.Equal(t, []string{"/b changed [{time 2023-11-14T22:13:20Z 1970-01-01T00:00:00Z}]"}, lines(compare(t, a, b, diff.Options{Times: true}).Paths))
	d := compare(t, a, b, diff.Options{Layers: true})
	assert.False(t, d.Equal)
	assert.Len(t, d.Layers, 3)
}

func TestIgnore(t *testing.T) {
	d := compare(t, it.New(it.Layer{it.Sized("var/log/a", 1), it.Dir("app")}), it.New(it.Layer{it.Sized("var/log/new/b", 900), it.Sized("app/x.pyc", 5)}),
		diff.Options{Ignore: []string{"/var/log", "**/*.pyc"}})
	assert.True(t, d.Equal)
	assert.Empty(t, d.Folders)
}

func TestConfig(t *testing.T) {
	a, b := it.New(), it.New()
	a.Config.Config.Env, a.Config.Config.Volumes = []string{"A=1", "B=2", "API_KEY=" + strings.Repeat("old", 4)}, map[string]struct{}{}
	b.Config.Config.Env, b.Config.Config.User, b.Config.Architecture = []string{"B=2", "A=1", "EMPTY=", "API_KEY=" + strings.Repeat("new", 4)}, "app", "arm64"
	d := compare(t, a, b, diff.Options{})
	assert.False(t, d.Equal)
	assert.Equal(t, []report.Change{
		{Name: "env API_KEY", A: "API_KEY=***", B: "API_KEY=***"}, {Name: "env EMPTY", B: "EMPTY="}, {Name: "platform", A: "linux/amd64", B: "linux/arm64"}, {Name: "user", B: `"app"`},
	}, d.Config)
}

func TestPackagesAndFolders(t *testing.T) {
	status := func(version string) it.Entry {
		return it.File("var/lib/dpkg/status", "Package: git\nVersion: "+version+"\n\nPackage: sh\nVersion: 1\n")
	}
	a := it.New(it.Layer{status("1"), it.Sized("usr/lib/x/a", 1000), it.Sized("usr/share/doc/b", 500)})
	b := it.New(it.Layer{status("2"), it.Sized("usr/lib/x/a", 3000), it.Sized("opt/new/deep/c", 1000), it.Sized("tmp/d", 9000)}, it.Layer{it.Whiteout("tmp")})
	d := compare(t, a, b, diff.Options{})
	assert.Equal(t, []report.Change{{Name: "git (dpkg)", A: "1", B: "2"}}, d.Packages)
	assert.Equal(t, []report.FolderChange{{Path: "/usr/lib/x", A: 1000, B: 3000}, {Path: "/opt", B: 1000}, {Path: "/usr/share", A: 500}}, d.Folders)
	assert.Equal(t, report.FolderChange{Path: "/tmp", B: 9000}, diff.Folders(a.Scan(t), b.Scan(t), true)[0])
}

func TestLayer(t *testing.T) {
	layers := it.New(it.Layer{it.File("a", ""), it.File("b", "")}, it.Layer{it.File("a", ""), it.Whiteout("c"), it.File("b", "").At(0)}).Scan(t).Layers()
	assert.Equal(t, []string{"/b changed [{time 2023-11-14T22:13:20Z 1970-01-01T00:00:00Z}]", "/c added []"}, lines(diff.Layer(layers[0], layers[1])))
}

func BenchmarkImages(b *testing.B) {
	for _, files := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("files=", files), func(b *testing.B) {
			x, y := it.Many(files, 10).Scan(b), it.Many(files, 20).Scan(b)
			b.ReportAllocs()
			for b.Loop() {
				d, err := diff.Images(b.Context(), x, y, diff.Options{})
				require.NoError(b, err)
				require.False(b, d.Equal)
			}
		})
	}
}
