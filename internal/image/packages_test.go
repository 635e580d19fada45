package image_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

func TestPackagesOutsideTheUsualPlaces(t *testing.T) {
	assert.ElementsMatch(t, []string{
		"npm yarn 1.22.22", "npm pnpm 10.0.0", "npm @babel/core 7.0.0", "npm damaged ", "python zipped 0.3", "python linked 2", "dpkg bash 5",
	}, packages(t, it.Layer{
		it.File("opt/yarn-v1.22.22/package.json", `{"name": "yarn", "version": "1.22.22"}`),
		it.File("root/.cache/node/corepack/v1/pnpm/10.0.0/package.json", `{"name": "pnpm", "version": "10.0.0", "bin": {"pnpm": "a"}}`),
		it.File("usr/share/nodejs/@babel/core/package.json", `{"name": "@babel/core", "version": "7.0.0"}`),
		it.File("app/node_modules/damaged/package.json", `{"name": `),
		it.File("py/site-packages/zipped-0.3-py3.13.egg", "PK"),
		it.File("store/3f", "Name: linked\nVersion: 2\n"), it.Symlink("py/linked-2.dist-info/METADATA", "/store/3f"),
		it.File("data/status", "Package: bash\nVersion: 5\n"), it.Symlink("var/lib/dpkg", "/data"),

		// These are no installed packages.
		it.File("opt/shop/package.json", `{"name": "shop", "version": "1.0.0", "private": true}`),
		it.File("opt/source/package.json", `{"name": "site", "version": "1.0.0"}`),
		it.File("app/node_modules/.cache/package.json", `{}`),
		it.Symlink("app/node_modules/dangling", "gone"),
	}))
}

// packagesInFolder reads a folder as an image's root.
func packagesInFolder(t *testing.T, dir string) []string {
	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	require.NoError(t, w.AddFS(os.DirFS(dir)))
	require.NoError(t, w.Close())

	found, err := it.New().Add(stream.Bytes(), it.Gzip).Scan(t).Packages(t.Context())
	require.NoError(t, err)

	var all []string
	for _, p := range found {
		all = append(all, p.Name+" "+p.Version)
	}
	return all
}

// ask runs a package manager, which is the judge of what is installed.
func ask(t *testing.T, dir, program string, args ...string) string {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}

	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

func TestPythonAgreesOnWhatIsInstalled(t *testing.T) {
	dir := it.WriteFiles(t, t.TempDir(), map[string]string{
		"a-1.dist-info/METADATA":           "Name: a\nVersion: 1\n",
		"b-2.egg-info/PKG-INFO":            "Name: b\nVersion: 2\n",
		"c-3.egg-info/METADATA":            "Name: c\nVersion: 3\n",
		"d-4.egg-info/METADATA":            "Name: d\nVersion: 4\n",
		"d-4.egg-info/PKG-INFO":            "Name: d\nVersion: 0\n",
		"e-5.egg-info":                     "Name: e\nVersion: 5\n",
		"f-6.dist-info/PKG-INFO":           "Name: f\nVersion: 6\n",
		"g-7-py3.13.egg/EGG-INFO/PKG-INFO": "Name: g\nVersion: 7\n",
		"h-8.dist-info/METADATA":           "name: h\nversion: 8\n",
		"source/PKG-INFO":                  "Name: source\nVersion: 9\n",
	})

	const script = "import importlib.metadata as m\nfor d in m.distributions(path=['.', 'g-7-py3.13.egg']): print(d.metadata['Name'], d.version)"
	want := strings.Split(ask(t, dir, "python3", "-c", script), "\n")
	require.Len(t, want, 8)
	assert.ElementsMatch(t, want, packagesInFolder(t, dir))
}

func TestDpkgAgreesOnWhatIsInstalled(t *testing.T) {
	var status strings.Builder
	for _, state := range []string{"installed", "unpacked", "half-configured", "half-installed", "config-files", "not-installed"} {
		status.WriteString("Package: is-" + state + "\nStatus: install ok " + state + "\nArchitecture: all\nVersion: 1:2-3\nMaintainer: a\nDescription: b\n\n")
	}
	dir := it.WriteFiles(t, t.TempDir(), map[string]string{"var/lib/dpkg/status": status.String()})

	var want []string
	listing := ask(t, dir, "dpkg-query", "--admindir=var/lib/dpkg", "--show", "--showformat=${Package} ${Version}|${db:Status-Status}\n")
	for line := range strings.SplitSeq(listing, "\n") {
		if found, state, _ := strings.Cut(line, "|"); state != "config-files" {
			want = append(want, found)
		}
	}
	require.Len(t, want, 4)
	assert.ElementsMatch(t, want, packagesInFolder(t, dir))
}

func TestNpmAgreesOnWhatIsInstalled(t *testing.T) {
	dir := it.WriteFiles(t, t.TempDir(), map[string]string{
		"package.json":                               `{"name": "app", "version": "1.0.0"}`,
		"node_modules/a/package.json":                `{"name": "a", "version": "1.0.0"}`,
		"node_modules/a/esm/package.json":            `{"type": "module"}`,
		"node_modules/a/node_modules/b/package.json": `{"name": "b", "version": "2.0.0"}`,
		"node_modules/@scope/c/package.json":         `{"name": "@scope/c", "version": "3.0.0"}`,
		"packages/d/package.json":                    `{"name": "d", "version": "4.0.0", "private": true}`,
	})
	require.NoError(t, os.Symlink("../packages/d", filepath.Join(dir, "node_modules/d")))

	var listed []struct{ Name, Version string }
	require.NoError(t, json.Unmarshal([]byte(ask(t, dir, "npm", "query", "--offline", "--no-update-notifier", "*:not([name=app])")), &listed))

	var want []string
	for _, p := range listed {
		want = append(want, p.Name+" "+p.Version)
	}
	require.Len(t, want, 4)
	assert.ElementsMatch(t, want, packagesInFolder(t, dir))
}

func TestAByteOrderMarkHidesNoPackage(t *testing.T) {
	assert.ElementsMatch(t, []string{"npm ms 2.1.3", "npm yarn 1.22.22"}, packages(t, it.Layer{
		it.File("app/node_modules/ms/package.json", "\ufeff"+`{"name": "ms", "version": "2.1.3"}`),
		it.File("opt/yarn-v1.22.22/package.json", "\ufeff"+`{"name": "yarn", "version": "1.22.22"}`),
	}))
}
