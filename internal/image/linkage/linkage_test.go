package linkage_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/linkage"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

// link gives the paths of the libraries that a program finds, and the names of those that it misses.
func link(t *testing.T, b *it.Builder, program string) (found, missing []string) {
	t.Helper()
	img := b.Scan(t)
	f, err := img.Tree().Stat(program)
	require.NoError(t, err)

	loader := linkage.New(img)
	require.NoError(t, loader.Read(t.Context(), []*index.File{f}))
	require.NoError(t, loader.Object(f).Damage)
	linked, err := loader.Link(t.Context(), []*index.File{f})
	require.NoError(t, err)

	for _, library := range linked[0].Libraries {
		found = append(found, library.Node.Path())
	}
	for _, m := range linked[0].Missing {
		missing = append(missing, m.Name)
	}
	return found, missing
}

var lddLine = regexp.MustCompile(`(?m)^\s*(?:(\S+) => )?(/\S+|not found)`)

// ldd asks this machine's loader, and gives the paths as it opened them.
func ldd(t *testing.T, program string, env []string) (opened, missing []string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "ldd", program)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	out, err := cmd.Output()
	require.NoError(t, err)

	for _, m := range lddLine.FindAllStringSubmatch(string(out), -1) {
		if m[2] == "not found" {
			missing = append(missing, m[1])
		} else {
			opened = append(opened, m[2])
		}
	}
	return opened, missing
}

// copyOf gives a layer with files of this machine at their real paths, and links from the paths that were given.
func copyOf(t *testing.T, names []string) it.Layer {
	t.Helper()
	var layer it.Layer
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(t, err)

		target := realPath(t, name)
		layer = append(layer, it.File(target, string(content)))
		if target != filepath.Clean(name) {
			layer = append(layer, it.Symlink(name, target))
		}
	}
	return layer
}

func realPath(t *testing.T, name string) string {
	t.Helper()
	resolved, err := filepath.EvalSymlinks(name)
	require.NoError(t, err)
	return resolved
}

func TestTheRealLoaderAgrees(t *testing.T) {
	for _, tool := range []string{"gcc", "ldd"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("%s is not installed", tool)
		}
	}

	dir := realPath(t, it.WriteFiles(t, t.TempDir(), map[string]string{"main.c": "int main(void) { return 0; }", "lib/.keep": "", "bin/.keep": ""}))
	gcc := func(args string) {
		cmd := exec.CommandContext(t.Context(), "gcc", strings.Fields(args)...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	const linking = "main.o -Llib -Wl,--no-as-needed,-rpath-link,lib "
	gcc("-c -fPIC main.c")
	gcc(linking + "-shared -o lib/libinner.so")
	gcc(linking + "-shared -o lib/libouter.so -linner")
	gcc(linking + "-o bin/plain -louter")
	gcc(linking + "-o bin/rpath -louter -Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib")
	gcc(linking + "-o bin/runpath -louter -Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib")

	for _, c := range []struct {
		program      string
		env, missing []string
	}{
		{program: "/bin/ls"},
		{program: dir + "/bin/plain", missing: []string{"libouter.so"}},
		{program: dir + "/bin/plain", env: []string{"LD_LIBRARY_PATH=" + dir + "/lib"}},
		{program: dir + "/bin/rpath"},
		{program: dir + "/bin/runpath", missing: []string{"libinner.so"}},
	} {
		opened, missing := ldd(t, c.program, c.env)
		require.Equal(t, c.missing, missing, "the case is not what it was meant to be")

		var want []string
		for _, name := range opened {
			want = append(want, realPath(t, name))
		}

		b := it.New(copyOf(t, append(opened, c.program, "/etc/ld.so.cache", dir+"/lib/libinner.so", dir+"/lib/libouter.so")))
		b.Config.Config.Env = c.env
		found, notFound := link(t, b, c.program)
		assert.ElementsMatch(t, want, found, c.program)
		assert.Equal(t, missing, notFound, c.program)
	}
}

const (
	glibc = "/lib64/ld-linux-x86-64.so.2"
	musl  = "/lib/ld-musl-x86_64.so.1"
)

var systems = it.Layer{
	it.ELF{}.At("lib/x86_64-linux-gnu/ld.so"), it.Symlink(glibc, "/lib/x86_64-linux-gnu/ld.so"), it.ELF{}.At(musl),
}

func TestOnlyWhatLdconfigRecordedIsFound(t *testing.T) {
	ldconfig, err := exec.LookPath("/sbin/ldconfig")
	if err != nil {
		t.Skip("ldconfig is not installed")
	}

	// Any real library will do. This machine's loader is one.
	opened, _ := ldd(t, "/bin/ls", nil)
	library, err := os.ReadFile(opened[0])
	require.NoError(t, err)
	parsed, err := elf.Open(opened[0])
	require.NoError(t, err)
	defer parsed.Close()

	name, dir := filepath.Base(opened[0]), realPath(t, t.TempDir())
	it.WriteFiles(t, dir, map[string]string{name: string(library), "conf": dir})
	layer := it.Layer{
		it.ELF{Machine: parsed.Machine, Needed: []string{name}}.At("app"), it.File(dir+"/"+name, string(library)), it.File("etc/ld.so.conf", dir),
	}

	_, missing := link(t, it.New(layer), "/app")
	assert.Equal(t, []string{name}, missing)

	for _, format := range []string{"new", "compat"} {
		// -i and -X keep it from writing anything but the cache that is named.
		out, err := exec.CommandContext(t.Context(), ldconfig, "-i", "-X", "-c", format, "-f", dir+"/conf", "-C", dir+"/cache").CombinedOutput()
		require.NoError(t, err, "%s", out)
		cache, err := os.ReadFile(dir + "/cache")
		require.NoError(t, err)

		found, _ := link(t, it.New(layer, it.Layer{it.File("etc/ld.so.cache", string(cache))}), "/app")
		assert.Equal(t, []string{dir + "/" + name}, found, format)
	}
}

func TestSearch(t *testing.T) {
	needs := func(interpreter string, names ...string) it.Entry {
		return it.ELF{Interpreter: interpreter, Needed: names}.At("app")
	}
	foreign := it.ELF{Machine: elf.EM_AARCH64}

	for name, c := range map[string]struct {
		layer   it.Layer
		missing []string
	}{
		"a missing interpreter":            {it.Layer{needs("/lib/ld-other.so")}, []string{"/lib/ld-other.so"}},
		"the loader's own folder":          {it.Layer{needs(glibc, "liba.so"), it.ELF{}.At("usr/lib/x86_64-linux-gnu/liba.so")}, nil},
		"glibc skips /usr/local/lib":       {it.Layer{needs(glibc, "liba.so"), it.ELF{}.At("usr/local/lib/liba.so")}, []string{"liba.so"}},
		"musl does not":                    {it.Layer{needs(musl, "liba.so"), it.ELF{}.At("usr/local/lib/liba.so")}, nil},
		"musl is its own libc":             {it.Layer{needs(musl, "libc.musl-x86_64.so.1", "libm.so.6")}, nil},
		"musl's path file replaces":        {it.Layer{needs(musl, "liba.so", "libb.so"), it.ELF{}.At("lib/liba.so"), it.ELF{}.At("opt/libb.so"), it.File("etc/ld-musl-x86_64.path", "/opt\n")}, []string{"liba.so"}},
		"another processor is no use":      {it.Layer{needs(glibc, "liba.so"), foreign.At("lib/liba.so")}, []string{"liba.so"}},
		"another processor is passed over": {it.Layer{needs(glibc, "liba.so"), foreign.At("lib/liba.so"), it.ELF{}.At("usr/lib/liba.so")}, nil},
		"a dangling link":                  {it.Layer{needs(glibc, "liba.so"), it.Symlink("lib/liba.so", "liba.so.1")}, []string{"liba.so"}},
		"a text in its place":              {it.Layer{needs(glibc, "liba.so"), it.File("lib/liba.so", "INPUT(liba.so.1)")}, []string{"liba.so"}},
		"libraries that need each other": {it.Layer{
			needs(glibc, "liba.so"), it.ELF{Needed: []string{"libb.so"}}.At("lib/liba.so"), it.ELF{Needed: []string{"liba.so", "libz.so"}}.At("lib/libb.so"),
		}, []string{"libz.so"}},
		"names far into a large file": {it.Layer{it.ELF{Needed: []string{"liba.so"}, Gap: 17 << 20}.At("app")}, []string{"liba.so"}},
	} {
		_, missing := link(t, it.New(systems, c.layer), "/app")
		assert.Equal(t, c.missing, missing, name)
	}
}

func FuzzObject(f *testing.F) {
	whole := it.ELF{Interpreter: glibc, Needed: []string{"liba.so"}, RunPath: "$ORIGIN"}.Bytes()
	for size := 0; size <= len(whole); size += 23 {
		f.Add(whole[:size])
	}

	f.Fuzz(func(t *testing.T, data []byte) {
		img := it.New(systems, it.Layer{it.File("app", string(data))}).Scan(t)
		files := img.Tree().Glob("/app")
		loader := linkage.New(img)
		require.NoError(t, loader.Read(t.Context(), files))

		object := loader.Object(files[0])
		if object.Processor.IsELF() && len(data) < len(whole) && strings.HasPrefix(string(whole), string(data)) {
			require.Error(t, object.Damage, "a file that was cut short")
		}
		_, err := loader.Link(t.Context(), files)
		require.NoError(t, err)
	})
}
