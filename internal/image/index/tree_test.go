package index_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/limits"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

func apply(streams ...[]byte) (*index.Tree, error) {
	tree := index.NewTree()
	for _, stream := range streams {
		entries, err := index.Scan(bytes.NewReader(stream), index.Options{})
		if err == nil {
			err = tree.Apply(entries)
		}
		if err != nil {
			return nil, err
		}
	}
	return tree, nil
}

// listing gives the final view as "dir/", "file:size" and "link>target".
func listing(tree *index.Tree) string {
	var words []string
	for f := range tree.Root().Files() {
		switch name := f.Node.Path()[1:]; {
		case name == "":
		case f.Type == index.Dir:
			words = append(words, name+"/")
		case f.Type == index.Symlink:
			words = append(words, name+">"+f.More().Link)
		default:
			words = append(words, fmt.Sprint(name, ":", f.Size))
		}
	}
	return strings.Join(words, " ")
}

func TestFinalView(t *testing.T) {
	lower := it.Layer{it.Dir("d"), it.Sized("d/x", 1), it.Sized("d/sub/y", 2), it.Sized("dx", 3)}
	merged := it.Layer{it.Dir("usr/bin"), it.Symlink("bin", "usr/bin"), it.Sized("usr/bin/sh", 1)}
	linked := it.Layer{it.Sized("a", 5), it.Link("b", "a")}
	long := strings.Repeat("n", 200)
	for name, c := range map[string]struct {
		layers []it.Layer
		want   string
		hidden int64
	}{
		"a whiteout takes a whole folder, and no sibling": {[]it.Layer{lower, {it.Whiteout("d")}}, "dx:3", 3},
		"a whiteout of nothing":                           {[]it.Layer{{it.Sized("a", 1)}, {it.Whiteout("b")}}, "a:1", 0},
		"a whiteout spares its own layer's earlier file":  {[]it.Layer{lower, {it.Sized("d/new", 4), it.Whiteout("d")}}, "d/ d/new:4 dx:3", 3},
		"a whiteout spares its own layer's later file":    {[]it.Layer{lower, {it.Whiteout("d"), it.Sized("d/new", 4)}}, "d/ d/new:4 dx:3", 3},
		"a deleted folder comes back empty":               {[]it.Layer{lower, {it.Whiteout("d")}, {it.Dir("d")}}, "d/ dx:3", 3},
		"a whiteout takes a symlink, not its target":      {[]it.Layer{merged, {it.Whiteout("bin")}}, "usr/ usr/bin/ usr/bin/sh:1", 0},
		"an opaque marker first":                          {[]it.Layer{lower, {it.Opaque("d"), it.Sized("d/sub/z", 4)}}, "d/ d/sub/ d/sub/z:4 dx:3", 3},
		"an opaque marker last":                           {[]it.Layer{lower, {it.Sized("d/sub/z", 4), it.Opaque("d")}}, "d/ d/sub/ d/sub/z:4 dx:3", 3},
		"an opaque root":                                  {[]it.Layer{lower, {it.Sized("n", 1), it.Opaque(".")}}, "n:1", 6},
		"markers in the first layer":                      {[]it.Layer{{it.Dir("d"), it.Opaque("d"), it.Whiteout("x")}}, "d/", 0},
		"a file over a folder":                            {[]it.Layer{lower, {it.Sized("d", 9)}}, "d:9 dx:3", 3},
		"a folder over a file":                            {[]it.Layer{{it.Sized("a", 1)}, {it.Dir("a"), it.Sized("a/b", 2)}}, "a/ a/b:2", 1},
		"a folder over a folder":                          {[]it.Layer{lower, {it.Dir("d")}}, "d/ d/sub/ d/sub/y:2 d/x:1 dx:3", 0},
		"a folder over a symlink":                         {[]it.Layer{merged, {it.Dir("bin"), it.Sized("bin/sh", 2)}}, "bin/ bin/sh:2 usr/ usr/bin/ usr/bin/sh:1", 0},
		"one path twice in a layer":                       {[]it.Layer{{it.Sized("a", 1), it.Sized("a", 2)}}, "a:2", 1},
		"a hard link's first name replaced":               {[]it.Layer{linked, {it.Sized("a", 1)}}, "a:1 b:5", 0},
		"a hard link's first name deleted":                {[]it.Layer{linked, {it.Whiteout("a")}}, "b:5", 0},
		"both names deleted":                              {[]it.Layer{linked, {it.Whiteout("a")}, {it.Whiteout("b")}}, "", 5},
		"a hard link to a lower layer's link":             {[]it.Layer{linked, {it.Link("c", "./b")}}, "a:5 b:5 c:5", 0},
		"a write through a symlinked parent":              {[]it.Layer{merged, {it.Sized("bin/sh", 2)}}, "bin>usr/bin usr/ usr/bin/ usr/bin/sh:2", 1},
		"a whiteout through a symlinked parent":           {[]it.Layer{merged, {it.Whiteout("bin/sh")}}, "bin>usr/bin usr/ usr/bin/", 1},
		"a symlink cannot lead out of the root":           {[]it.Layer{{it.Symlink("up", "../../etc"), it.Sized("up/x", 1)}}, "etc/ etc/x:1 up>../../etc", 0},
		"three forms of a name, and a root entry":         {[]it.Layer{{it.Dir("."), it.Sized("./a", 1), it.Sized("/a", 2), it.Sized("a", 3)}}, "a:3", 3},
		"long names": {[]it.Layer{{it.Sized("g"+long, 1).Format(tar.FormatGNU), it.Symlink("p"+long, long).Format(tar.FormatPAX)}},
			"g" + long + ":1 p" + long + ">" + long, 0},
		"a name that is not UTF-8":  {[]it.Layer{{it.Sized("caf\xe9", 1), it.Sized("caf\xe8", 2)}, {it.Whiteout("caf\xe8")}}, "caf\xe9:1", 2},
		"empty and repeated layers": {[]it.Layer{linked, {}, linked}, "a:5 b:5", 5},
	} {
		t.Run(name, func(t *testing.T) {
			img := it.New(c.layers...).Scan(t)
			assert.Equal(t, c.want, listing(img.Tree()))
			assert.Equal(t, c.hidden, img.Sizes().Hidden)

			it.SkipUnlessRoot(t)
			assert.Equal(t, it.WithoutImplied(img, it.Unpack(t, img.OCI())), it.WithoutImplied(img, it.View(img)))
		})
	}
}

func TestHeaders(t *testing.T) {
	device := it.Special(tar.TypeChar, "dev/null")
	device.Header.Devmajor, device.Header.Devminor = 1, 3
	global := it.Entry{Header: tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "x"}}}
	entries, err := index.Scan(bytes.NewReader(it.Layer{
		global, it.Dir(".wh..wh.plnk"), it.File(".wh..wh.plnk/1.2", "x"),
		device, it.Special(tar.TypeBlock, "dev/sda"), it.Special(tar.TypeFifo, "pipe"),
		it.File("../../su", "").Mode(0o104755).Owner(3_000_000, 7).Xattr("user.a", "\x00b"), it.Dir("tmp").Mode(0o3777), it.Symlink("l", "x").Mode(0o600),
	}.Tar()), index.Options{})
	require.NoError(t, err)
	const when = 1_700_000_000
	assert.Equal(t, []index.Entry{
		{Path: "/dev/null", Type: index.CharDevice, Mode: 0o644, ModTime: when, Extra: &index.Extra{Major: 1, Minor: 3}},
		{Path: "/dev/sda", Type: index.BlockDevice, Mode: 0o644, ModTime: when, Extra: &index.Extra{}},
		{Path: "/pipe", Type: index.FIFO, Mode: 0o644, ModTime: when},
		{Path: "/su", Mode: 0o4755, UID: 3_000_000, GID: 7, ModTime: when, Peeked: true, Extra: &index.Extra{Xattrs: map[string]string{"user.a": "\x00b"}}},
		{Path: "/tmp", Type: index.Dir, Mode: 0o3777, ModTime: when},
		{Path: "/l", Type: index.Symlink, Mode: 0o777, ModTime: when, Extra: &index.Extra{Link: "x"}},
	}, entries)
}

func TestLayersThatCannotBeUnpacked(t *testing.T) {
	for want, layer := range map[string]it.Layer{
		`"/a/b" cannot be unpacked: a parent is not a folder`: {it.File("a", ""), it.File("a/b", "")},
		"too many levels of symbolic links":                   {it.Symlink("a", "a"), it.File("a/b", "")},
		`"/e/b" cannot be unpacked: no such file`:             {it.Symlink("e", ""), it.File("e/b", "")},
		`"/b" is a hard link to "/gone"`:                      {it.Link("b", "gone")},
		`"/b" is a hard link to "/d"`:                         {it.Dir("d"), it.Link("b", "d")},
		"names no file":                                       {it.File("d/.wh...", "")},
		`".wh.x" is the name of a whiteout`:                   {it.File(".wh.x/y", "")},
		"unknown tar type":                                    {it.Special('Z', "z")},
	} {
		_, err := apply(layer.Tar())
		require.ErrorContains(t, err, want)
	}
}

func TestResolve(t *testing.T) {
	tree := it.New(it.Layer{
		it.File("usr/bin/dash", ""), it.Symlink("bin", "usr/bin"), it.Symlink("usr/bin/sh", "dash"), it.Symlink("abs", "/bin/sh"),
		it.Symlink("dangling", "nowhere"), it.Symlink("ping", "pong"), it.Symlink("pong", "ping"),
	}).Scan(t).Tree()
	for name, want := range map[string]string{"/abs": "/usr/bin/dash", "/bin/..": "/usr", "/../../bin/./sh": "/usr/bin/dash", "/": "/"} {
		f, err := tree.Stat(name)
		require.NoError(t, err, name)
		assert.Equal(t, want, f.Node.Path())
	}
	for name, want := range map[string]error{"/dangling": index.ErrNotExist, "/ping": index.ErrLoop, "/abs/x": index.ErrNotDir, "/abs/": index.ErrNotDir} {
		_, err := tree.Stat(name)
		require.ErrorIs(t, err, want, name)
	}
	link, err := tree.Lstat("/bin/sh")
	require.NoError(t, err)
	assert.Equal(t, index.Symlink, link.Type)
}

func TestGlob(t *testing.T) {
	tree := it.New(
		it.Layer{it.File("usr/bin/gcc", ""), it.File("usr/bin/sh", ""), it.Symlink("bin", "usr/bin"), it.File("app/[id]/.env", ""), it.Symlink("app/loop", "/app")},
		it.Layer{it.Symlink("old", "usr/bin")},
		it.Layer{it.Whiteout("usr/bin/gcc"), it.Whiteout("old")},
	).Scan(t).Tree()
	for pattern, want := range map[string][2]string{
		"/bin/*":              {"/usr/bin/sh", "/usr/bin/gcc /usr/bin/sh"},
		"/old/gcc":            {"", "/usr/bin/gcc"},
		"/**/.e?v":            {"/app/[id]/.env", "/app/[id]/.env"},
		"/app/[id]":           {"/app/[id]", "/app/[id]"},
		"/usr/**":             {"/usr/bin /usr/bin/sh", "/usr/bin /usr/bin/gcc /usr/bin/sh"},
		"/{bin/sh,usr/*/s*}":  {"/usr/bin/sh", "/usr/bin/sh"},
		"/usr/bin/{gcc,make}": {"", "/usr/bin/gcc"},
	} {
		var final, history []string
		for _, f := range tree.Glob(pattern) {
			final = append(final, f.Node.Path())
		}
		for _, n := range tree.GlobHistory(pattern) {
			history = append(history, n.Path())
		}
		assert.Equal(t, want, [2]string{strings.Join(final, " "), strings.Join(history, " ")}, pattern)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func header(t *testing.T, size int64) io.Reader {
	var buf bytes.Buffer
	require.NoError(t, tar.NewWriter(&buf).WriteHeader(&tar.Header{Name: "huge", Size: size}))
	return &buf
}

func TestAHugeFileIsStreamed(t *testing.T) {
	it.Capped(t, func() {
		const size = 1 << 30
		entries, err := index.Scan(io.MultiReader(header(t, size), io.LimitReader(zeros{}, size+1024)), index.Options{})
		require.NoError(t, err)
		assert.EqualValues(t, size, entries[0].Size)
	})
}

func TestLimits(t *testing.T) {
	it.Capped(t, func() {
		for want, stream := range map[string]io.Reader{
			"more than the limit of 256 GiB":      io.MultiReader(header(t, limits.LayerBytes+1), zeros{}),
			"16 MiB after the end of its tar":     zeros{},
			"longer than the limit of 4096 bytes": bytes.NewReader(it.Layer{it.File(strings.Repeat("a/", 2049)+"a", "")}.Tar()),
		} {
			_, err := index.Scan(stream, index.Options{})
			require.ErrorContains(t, err, want)
		}
		require.ErrorContains(t, index.CheckGlob(strings.Repeat("{/a,/b}", 40)), "more than the limit of 10000 combinations")
		require.ErrorContains(t, index.CheckGlob(strings.Repeat("/*", 3000)), "longer than the limit")
	})
}

func FuzzLayers(f *testing.F) {
	f.Add(it.Layer{it.File("a/b", "x"), it.Symlink("l", "a"), it.Link("h", "l/b")}.Tar(), it.Layer{it.Opaque("l"), it.Whiteout("h"), it.Dir("l").Xattr("user.a", "b")}.Tar())
	f.Fuzz(func(t *testing.T, lower, upper []byte) {
		tree, err := apply(lower, upper)
		if err != nil {
			return
		}
		for file := range tree.Root().Files() {
			found, err := tree.Lstat(file.Node.Path())
			require.NoError(t, err)
			require.Same(t, file, found)
			require.NotContains(t, file.Node.Path(), "/.wh.")
		}
	})
}

func FuzzGlob(f *testing.F) {
	for _, seed := range []string{"/**/b*", "/{a/b,l/{b,c}}", `/l/\[a-z]`, "/*/../**"} {
		f.Add(seed)
	}
	tree, err := apply(it.Layer{it.File("a/b", ""), it.File("a/"+strings.Repeat("a", 60), ""), it.Symlink("l", "a"), it.Symlink("a/up", "..")}.Tar(), it.Layer{it.Whiteout("a/b")}.Tar())
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, pattern string) {
		if index.CheckGlob(pattern) != nil {
			return
		}
		history := tree.GlobHistory(pattern)
		for _, file := range tree.Glob(pattern) {
			require.True(t, slices.Contains(history, file.Node))
		}
	})
}

func FuzzPackageRecords(f *testing.F) {
	for _, seed := range []string{"Package: a\nVersion: 1\n\nP:b\nV:2\n", "Name: c\nVersion: 3", `{"name":"a\nb","version":"1"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, ecosystem := range []string{"dpkg", "apk", "npm", "python"} {
			for line := range strings.Lines(index.PackageRecords(ecosystem, data)) {
				require.Regexp(t, "^[^\t]+\t[^\t]*\n$", line)
			}
		}
	})
}
