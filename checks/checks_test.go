package checks_test

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/checks"
	"github.com/layerproof/layerproof/report"
)

func layerOf(t *testing.T, name, text string) v1.Layer {
	layer, err := crane.Layer(map[string][]byte{name: []byte(text)})
	require.NoError(t, err)
	return layer
}

// shopImage is for linux/arm64. It has /app/VERSION, and a /root/.npmrc that its last layer deletes.
func shopImage(t *testing.T) v1.Image {
	img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "arm64", RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{User: "shop"},
	})
	require.NoError(t, err)

	img, err = mutate.Append(img,
		mutate.Addendum{Layer: layerOf(t, "app/VERSION", "1.2 arm64"), History: v1.History{CreatedBy: "RUN |1 VERSION=1.2 /bin/sh -c make"}},
		mutate.Addendum{Layer: layerOf(t, "root/.npmrc", "fund=false")},
		mutate.Addendum{Layer: layerOf(t, "root/.wh..npmrc", "")},
	)
	require.NoError(t, err)
	return img
}

func write(t *testing.T, lines ...string) string {
	file := filepath.Join(t.TempDir(), "contract.yaml")
	text := "version: 1\nchecks:\n  - " + strings.Join(lines, "\n  - ")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o644))
	return file
}

func load(t *testing.T, lines ...string) *checks.Contract {
	contract, err := checks.Load(write(t, lines...), nil)
	require.NoError(t, err)
	return contract
}

func TestAnImageFromAnySourceGetsTheSameVerdicts(t *testing.T) {
	built := shopImage(t)

	archive := filepath.Join(t.TempDir(), "shop.tar")
	require.NoError(t, crane.Save(built, "shop.example/shop", archive))
	saved, err := crane.Load(archive)
	require.NoError(t, err)

	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	ref := server.Listener.Addr().String() + "/shop"
	require.NoError(t, crane.Push(built, ref))
	pulled, err := crane.Pull(ref)
	require.NoError(t, err)

	sound := load(t, `{content: /app/VERSION, contains: "1.2"}`, `config: {user: shop}`, `{absent: /root/.npmrc, scope: final}`)
	broken := load(t, `path: /app/VERSION`, `absent: /root/.npmrc`)

	for name, img := range map[string]v1.Image{"built": built, "saved": saved, "pulled": pulled} {
		t.Run(name, func(t *testing.T) {
			result, err := sound.Check(t.Context(), img)
			require.NoError(t, err)
			assert.Len(t, result.Checks, 3)

			result, err = broken.Check(t.Context(), img)
			require.ErrorContains(t, err, "contract.yaml:4: absent /root/.npmrc: fail")
			assert.Equal(t, report.Pass, result.Checks[0].Status)

			finding := result.Checks[1].Findings[0]
			assert.Equal(t, 2, finding.Origin.Layer)
			assert.Equal(t, 3, finding.HiddenBy.Layer)
		})
	}
}

func TestACheckThatNeedsMoreThanTheImageIsAnError(t *testing.T) {
	img := shopImage(t)

	for check, want := range map[string]string{
		`run: [id]`:                                      "needs an engine",
		`{run: [id], exit: any}`:                         "needs an engine",
		`scenario: [{absent: /core}]`:                    "needs an engine",
		`base: shop.example/base`:                        "its base cannot be read",
		`{budget: {stored: 1GB}, without_base: true}`:    "its base cannot be read",
		`platforms: [linux/arm64]`:                       "without its index",
		`annotations: {draft: null}`:                     "without its index",
		`{absent: /core, when: {platform: linux/s390x}}`: "no check applies",
	} {
		result, err := load(t, check).Check(t.Context(), img)
		require.ErrorContains(t, err, want, check)
		assert.Equal(t, report.Error, result.Checks[0].Status, check)
	}
}

func TestVariablesComeFromTheImageAndFromTheCaller(t *testing.T) {
	img := shopImage(t)
	const check = `{content: /app/VERSION, equals: "${{ VERSION }} ${{ TARGETARCH }}"}`

	_, err := load(t, check).Check(t.Context(), img)
	require.NoError(t, err)

	newer, err := checks.Load(write(t, check), map[string]string{"VERSION": "2"})
	require.NoError(t, err)
	_, err = newer.Check(t.Context(), img)
	require.ErrorContains(t, err, `to equal "2 arm64"`)

	result, err := load(t, `absent: "/${{ UNSET }}"`).Check(t.Context(), img)
	require.ErrorContains(t, err, "contract.yaml:3: absent: UNSET is not a build argument")
	assert.Nil(t, result)
}

func TestLoadReportsMistakes(t *testing.T) {
	_, err := checks.Load(write(t, `absent: "/${{ TARGETARCH }}"`, `abesnt: /a`), nil)
	require.ErrorContains(t, err, `contract.yaml:4: unknown kind of check "abesnt"`)
	assert.NotContains(t, err.Error(), "TARGETARCH")

	_, err = checks.Load("testdata/gone.yaml", nil)
	require.ErrorContains(t, err, "testdata/gone.yaml: cannot be read")
}

func TestAContractOutlastsAChangeOfFolder(t *testing.T) {
	contract, err := checks.Load("testdata/contract.yaml", nil)
	require.NoError(t, err)
	t.Chdir(t.TempDir())

	result, _ := contract.Check(t.Context(), shopImage(t))
	require.NotNil(t, result)
	assert.Len(t, result.Checks, 2)
}

func TestADamagedLayerIsAnError(t *testing.T) {
	built := shopImage(t)
	folder, err := layout.Write(t.TempDir(), empty.Index)
	require.NoError(t, err)
	require.NoError(t, folder.AppendImage(built))

	// The layer with the forbidden file gets the bytes of a harmless one.
	manifest, err := built.Manifest()
	require.NoError(t, err)
	harmless, err := folder.Bytes(manifest.Layers[0].Digest)
	require.NoError(t, err)
	require.NoError(t, folder.WriteFile("blobs/sha256/"+manifest.Layers[1].Digest.Hex, harmless, 0o644))

	digest, err := built.Digest()
	require.NoError(t, err)
	damaged, err := folder.Image(digest)
	require.NoError(t, err)

	result, err := load(t, `absent: /root/.npmrc`).Check(t.Context(), damaged)
	require.ErrorContains(t, err, "the image cannot be read")
	assert.Nil(t, result)
}

// Subtests that are meant to fail run in a second process, whose output is that of `go test -v`.
func TestEachCheckIsASubtest(t *testing.T) {
	const isChild = "LAYERPROOF_TEST_SUBTESTS"
	if os.Getenv(isChild) != "" {
		load(t,
			`{name: met, path: /app/VERSION}`,
			`{name: unmet, absent: /root/.npmrc}`,
			`{name: probe, run: [id]}`,
			`{name: elsewhere, path: /gone, when: {platform: amd64}}`,
		).Test(t, shopImage(t))
		return
	}

	child := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	child.Env = append(os.Environ(), isChild+"=1")
	printed, err := child.CombinedOutput()
	require.Error(t, err)

	for _, want := range []string{
		"--- PASS: TestEachCheckIsASubtest/met", "/app/VERSION is a file",
		"--- FAIL: TestEachCheckIsASubtest/unmet", "expected nothing in any layer",
		"--- FAIL: TestEachCheckIsASubtest/probe", "needs an engine",
		"--- SKIP: TestEachCheckIsASubtest/elsewhere", "only for linux/amd64",
	} {
		assert.Contains(t, string(printed), want)
	}
}
