package plan_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
)

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)

	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// planOfFolders plans a Dockerfile in which every reference stands for the folder named.
func planOfFolders(t *testing.T, dockerfile, dir, named string) *plan.Plan {
	t.Helper()
	folder, err := plan.OpenFolder(dir, nil)
	require.NoError(t, err)

	in := plan.Input{File: "Dockerfile", Dockerfile: []byte(dockerfile), Context: folder, Platform: oci.HostPlatform(), BuildPlatform: oci.HostPlatform()}
	p, err := plan.Build(t.Context(), in, func(context.Context, string, ocispec.Platform) (*plan.Base, error) {
		folder, err := plan.OpenFolder(named, nil)
		return &plan.Base{Folder: folder}, err
	})
	require.NoError(t, err)
	return p
}

func TestAnIgnoreFileThatDockerWouldMisreadIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfe.\x00e\x00n\x00v\x00": ": is UTF-16",
		"\x00.\x00e\x00n\x00v":         ": is UTF-16",
		"*.log\r.env\r":                ":1: lines end in CR alone",
		"# keys\r.env\r":               ":1: lines end in CR alone",
		"a\n.\\secret.env\n":           ":2: in .\\secret.env, the \\ escapes the next character and does not separate folders; write ./secret.env",
		".\\.env":                      "write ./.env",
		"config\\.env":                 "write config/.env",
		"config\\*":                    "write config/*",
		"**\\*.pem":                    "write **/*.pem",
		"bin\\\r\n":                    "write bin/",
		"a\n\ufeff.env":                ":2: \"\\ufeff.env\" has an invisible character",
		"cl\xe9.pem":                   "is not UTF-8",
		".env # keys":                  ":1: .env is not left out",
		"\".env\" \r\n":                ":1: .env is not left out",
	} {
		dir := folderWith(t, map[string]string{".dockerignore": text, ".env": "", "config/.env": ""})
		_, err := plan.OpenFolder(dir, nil)
		require.ErrorContains(t, err, want, "%q", text)
	}
}

func TestAnIgnoreFileThatDockerReadsAsMeantIsObeyed(t *testing.T) {
	for _, text := range []string{
		"\ufeff.env\r\npages\r\n",
		"# caf\xe9, C:\\work\n/.env\n./pages/",
		"\\.env\npages/\\[id\\].js",
		".env\n.env # once more\nnothing # here\n**/*\\.js",
	} {
		dir := folderWith(t, map[string]string{".dockerignore": text, ".env": "", "pages/[id].js": ""})
		files, err := planOfFolders(t, "FROM scratch\nCOPY . /", dir, "").HostFiles(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{filepath.Join(dir, ".dockerignore")}, files, "%q", text)
	}
}

func TestHostFilesAreThoseThatStepsRead(t *testing.T) {
	dir := folderWith(t, map[string]string{"a.json": "", "b.txt": "", "src/c.json": "", "src/d.txt": "", "src.old/e": ""})
	require.NoError(t, os.Symlink("src", filepath.Join(dir, "link")))

	for step, want := range map[string]string{
		"COPY *.json /":                       "a.json",
		"COPY src /":                          "src/c.json src/d.txt",
		"COPY s*/*.txt /":                     "src/d.txt",
		"COPY link/d.txt /":                   "link src/d.txt",
		"COPY --exclude=*.txt src /":          "src/c.json",
		"COPY --parents **/*.json /":          "a.json src/c.json",
		"COPY --parents src/./d.txt /":        "src/d.txt",
		"RUN --mount=source=src,target=/s ls": "src/c.json src/d.txt",
	} {
		files, err := planOfFolders(t, "FROM scratch\n"+step, dir, "").HostFiles(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, strings.ReplaceAll(strings.Join(files, " "), dir+"/", ""), step)
	}
}

func TestTheFingerprintTellsContextsApart(t *testing.T) {
	fingerprint := func(dockerfile string, own, named map[string]string) string {
		inputs, err := planOfFolders(t, "FROM scratch\n"+dockerfile, folderWith(t, own), folderWith(t, named)).Inputs(t.Context(), nil)
		require.NoError(t, err)
		return plan.Fingerprint(inputs)
	}
	const both = "COPY . /public\nCOPY --from=private . /private"
	const swapped = "COPY --from=private . /public\nCOPY . /private"
	key := map[string]string{"key": "1"}

	first := fingerprint(both, key, nil)
	assert.Equal(t, first, fingerprint(both, key, nil), "another checkout of the same files")
	assert.NotEqual(t, fingerprint(both, key, nil), fingerprint(both, nil, key))
	assert.NotEqual(t, fingerprint(both, key, nil), fingerprint(swapped, key, nil))
}

func TestChangedFiles(t *testing.T) {
	dir := folderWith(t, map[string]string{"src/edited": "1", "src/removed": "", "src/same": "", "src/build.log": "", "unread": ""})
	p := planOfFolders(t, "FROM scratch\nCOPY --exclude=*.log src /", dir, "")
	require.NoError(t, p.ReadContexts(t.Context(), nil))

	edited := filepath.Join(dir, "src/edited")
	info, err := os.Stat(edited)
	require.NoError(t, err)
	for _, name := range []string{"src/edited", "src/added", "src/build.log", "unread"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("2"), 0o644))
	}
	require.NoError(t, os.Chtimes(edited, info.ModTime(), info.ModTime()))
	require.NoError(t, os.Remove(filepath.Join(dir, "src/removed")))

	changed, err := p.ChangedFiles(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"src/added", "src/edited", "src/removed"}, changed)
}

func TestOnlyAChecksumOrACommitPinsADownload(t *testing.T) {
	commit := strings.Repeat("a1", 20)
	for source, unchecked := range map[string]bool{
		"https://example.com/a":           true,
		"https://example.com/a.git#main":  true,
		"https://example.com/a#" + commit: true,

		"https://example.com/a.git#" + commit + ":docs":                           false,
		"--checksum=" + commit + " https://example.com/a.git#main":                false,
		"--checksum=sha256:" + strings.Repeat("0", 64) + " https://example.com/a": false,
	} {
		line, found := planOfFolders(t, "FROM scratch\nADD "+source+" /a", t.TempDir(), "").UncheckedDownload()
		assert.Equal(t, unchecked, found, source)
		assert.Equal(t, unchecked, line == 2, source)
	}
}

func TestInputsAreThoseThatTheFirstReleasePublished(t *testing.T) {
	dir := folderWith(t, map[string]string{"note": "hello\n"})
	require.NoError(t, os.Chmod(filepath.Join(dir, "note"), 0o644))

	inputs, err := planOfFolders(t, "FROM scratch\nCOPY note /\n", dir, "").Inputs(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, "cbd08d0427719a6f58b50251f2924f8e", inputs["file note"])
	assert.Equal(t, "bc9ade8ee474a7bf420143769f83593f", inputs["instructions in Dockerfile"])
}
