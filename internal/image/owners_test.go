package image_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

func TestOwners(t *testing.T) {
	const site = "venv/lib/site-packages/"

	layer := it.Layer{
		it.Dir("usr/lib"), it.Symlink("lib", "usr/lib"),
		it.File("var/lib/dpkg/status", "Package: libc6\nVersion: 2\n\nPackage: python3-six\nVersion: 1\n"),
		it.File("var/lib/dpkg/info/libc6:amd64.list", "/.\n/lib\n/usr/lib\n/lib/libc.so\n/gone\n"),
		it.File("var/lib/dpkg/info/python3-six.list", "/usr/lib/six.py\n"),
		it.File("usr/lib/six-1.dist-info/METADATA", "Name: six\nVersion: 1\n"),
		it.File("usr/lib/six-1.dist-info/RECORD", "six.py,,\n"),
		it.File("usr/lib/apk/db/installed", "P:musl\nV:1\nF:usr/lib\nR:musl.so\n\nP:busybox\nV:1\nF:bin\nR:sh\n"),
		it.File(site+"rich-1.dist-info/METADATA", "Name: rich\nVersion: 1\n"),
		it.File(site+"rich-1.dist-info/RECORD", "rich/a.py,sha256=x,1\r\n\"rich/b,c.py\",,\r\n../../bin/rich,,\r\n"),
		it.File("node_modules/@s/a/package.json", `{"name": "@s/a"}`),
		it.File("node_modules/@s/a/node_modules/b/package.json", `{"name": "b"}`),
	}
	want := map[string]string{
		"usr/lib/libc.so":                           "dpkg libc6",
		"var/lib/dpkg/info/libc6:amd64.shlibs":      "dpkg libc6",
		"usr/lib/six.py":                            "dpkg python3-six",
		"usr/lib/__pycache__/six.cpython-313.pyc":   "dpkg python3-six",
		"usr/lib/musl.so":                           "apk musl",
		"bin/sh":                                    "apk busybox",
		site + "rich/a.py":                          "python rich",
		site + "rich/b,c.py":                        "python rich",
		site + "rich/__pycache__/a.cpython-313.pyc": "python rich",
		site + "rich-1.dist-info/INSTALLER":         "python rich",
		"venv/bin/rich":                             "python rich",
		"node_modules/@s/a/lib/a.js":                "npm @s/a",
		"node_modules/@s/a/node_modules/b/b.js":     "npm b",
		"node_modules/.package-lock.json":           "",
		site + "loose.py":                           "",
		"usr/lib/loose.so":                          "",
	}
	for name := range want {
		layer = append(layer, it.File(name, ""))
	}

	img := it.New(layer).Scan(t)
	owners, err := img.Owners(t.Context())
	require.NoError(t, err)

	got := map[string]string{}
	for name := range want {
		f, err := img.Tree().Lstat(name)
		require.NoError(t, err)

		got[name] = ""
		if p := owners.Of(f.Node); p != nil {
			got[name] = p.Ecosystem + " " + p.Name
		}
	}
	assert.Equal(t, want, got)
}

// GNU tar makes the layer, since Go cannot write a sparse file.
func TestSeekableReadsSparseFilesAndLongNames(t *testing.T) {
	long := strings.Repeat("n", 150)
	dir := it.WriteFiles(t, t.TempDir(), map[string]string{"a": "start", long: "long", "z": "last"})
	require.NoError(t, os.Truncate(filepath.Join(dir, "a"), 1<<20))

	for _, format := range []string{"gnu", "posix"} {
		stream, err := exec.CommandContext(t.Context(), "tar", "-C", dir, "--format", format, "--sparse", "-c", "a", long, "z").Output()
		require.NoError(t, err)
		img, files := it.New().Add(stream, it.Gzip).Scan(t).Seekable(t.TempDir())

		for _, name := range []string{"z", "a", long} {
			f, err := img.Tree().Stat(name)
			require.NoError(t, err)
			got, err := img.ReadFile(t.Context(), f)
			require.NoError(t, err)

			want, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
		require.NoError(t, files.Close())
	}
}
