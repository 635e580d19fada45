package seal_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/seal"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

// regroup gives an image stable layers. Without a limit in the options, it has room for 40.
func regroup(t it.T, cache *blobcache.Store, source *oci.Image, opts seal.RegroupOptions) *image.Image {
	t.Helper()
	if opts.Room == 0 {
		opts.Room = 40
	}
	if opts.Compression == "" {
		opts.Compression = seal.Gzip
	}

	before, err := seal.Import(t.Context(), cache, "test", source)
	require.NoError(t, err)
	after, _, err := seal.Regroup(t.Context(), cache, before, opts)
	require.NoError(t, err)
	return after
}

// reread gives an image as a reader of its archive sees it, with nothing but its bytes to go by.
func reread(t it.T, img *image.Image) *image.Image {
	read, err := image.Scan(t.Context(), "archive", img.OCI(), index.Options{Sums: true})
	require.NoError(t, err)
	return read
}

func withoutTimes(stats map[string]it.Stat) map[string]it.Stat {
	for name, s := range stats {
		s.Time = 0
		stats[name] = s
	}
	return stats
}

// noise gives bytes that do not compress, and that follow from the seed.
func noise(seed string, size int) string {
	var key [32]byte
	copy(key[:], digest.FromString(seed).Encoded())

	data := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(data) // it never fails
	return string(data)
}

func npmPackage(name, version string, size int) it.Layer {
	dir := "app/node_modules/" + name
	return it.Layer{
		it.File(dir+"/package.json", fmt.Sprintf(`{"name": %q, "version": %q}`, name, version)),
		it.File(dir+"/index.js", noise(name+version, size)),
	}
}

// npmInstall gives twelve packages of 100 kB. Those that are named have a newer version.
func npmInstall(newer ...string) it.Layer {
	var layer it.Layer
	for i := range 12 {
		name, version := fmt.Sprint("p", i), "1.0.0"
		if slices.Contains(newer, name) {
			version = "1.0.1"
		}
		layer = append(layer, npmPackage(name, version, 100_000)...)
	}
	return layer
}

func at(time int64, layer it.Layer) it.Layer {
	dated := slices.Clone(layer)
	for i := range dated {
		dated[i] = dated[i].At(time)
	}
	return dated
}

// fetched says what the layers hold that one image has and an older one lacks.
func fetched(old, img *image.Image) []string {
	var holds []string
	for _, l := range img.LayerSizes() {
		if !slices.ContainsFunc(old.LayerSizes(), func(had report.Layer) bool { return had.Digest == l.Digest }) {
			holds = append(holds, l.Holds)
		}
	}
	return holds
}

func TestUmociUnpacksBothFormsToTheSameTree(t *testing.T) {
	it.SkipUnlessRoot(t)
	cache := pruneStore(t)

	it.Property(t, 25, func(t *rapid.T) {
		layers := it.Stack(t)
		opts := seal.RegroupOptions{
			Keep:        rapid.IntRange(0, len(layers)-1).Draw(t, "keep"),
			Room:        rapid.SampledFrom([]int{40, 40, 3, 1}).Draw(t, "room"),
			Compression: seal.None,
		}

		// Small files would all share a layer, and so a weight is added to each step.
		for i := range layers {
			layers[i] = append(layers[i], it.Sized(fmt.Sprint("weight-", i), 70_000))
		}
		source := it.New(layers...)
		before, after := source.Scan(t), regroup(t, cache, source.OCI(t), opts)

		unpack := func(img *image.Image) map[string]it.Stat {
			return withoutTimes(it.WithoutImplied(before, it.Unpack(t, img.OCI())))
		}
		require.Equal(t, unpack(before), unpack(after))

		require.Equal(t, source.Layers[:opts.Keep], after.OCI().Manifest.Layers[:opts.Keep])
		require.LessOrEqual(t, len(after.Layers()), opts.Keep+opts.Room)
		for _, l := range after.LayerSizes()[opts.Keep:] {
			require.Zero(t, l.Hidden)
		}
	})
}

// An overlay takes a folder's owner and mode from the top layer that has it, and cannot link across layers.
func TestEachStableLayerStandsAlone(t *testing.T) {
	install := slices.Concat(it.Layer{it.Dir("app").Owner(7, 7).Mode(0o750).Xattr("user.note", "x")}, npmInstall())
	install = append(install, it.Link("app/node_modules/p2/shared.js", "app/node_modules/p1/index.js"))
	img := regroup(t, pruneStore(t), it.New(install).OCI(t), seal.RegroupOptions{})

	require.Len(t, img.Layers(), 12)
	for _, entries := range img.Layers() {
		alone := index.NewTree()
		require.NoError(t, alone.Apply(entries))

		app, err := alone.Stat("/app")
		require.NoError(t, err)
		assert.Equal(t, []any{uint32(7), uint16(0o750), "x"}, []any{app.UID, app.Mode, app.More().Xattrs["user.note"]})
	}
}

func TestTheSameFilesGiveTheSameBlobs(t *testing.T) {
	base := it.Layer{it.File("etc/motd", "hello"), it.Dir("tmp")}
	first := it.New(base, at(1000, npmInstall()), it.Layer{it.File("app/main.js", "main")})

	// Later, on another base, with the entries in another order, a touched folder and a cache that is deleted again.
	backwards := at(2000, npmInstall())
	slices.Reverse(backwards)
	second := it.New(
		append(base, it.File("etc/issue", "new")),
		append(backwards, it.Sized("root/cache", 10), it.Dir("tmp").At(2000)),
		it.Layer{it.File("app/main.js", "main").At(3000), it.Whiteout("root")},
	)

	for _, c := range []seal.Compression{seal.Gzip, seal.Zstd} {
		a := regroup(t, pruneStore(t), first.OCI(t), seal.RegroupOptions{Keep: 1, Compression: c})
		b := regroup(t, pruneStore(t), second.OCI(t), seal.RegroupOptions{Keep: 1, Compression: c})
		assert.Equal(t, a.OCI().Manifest.Layers[1:], b.OCI().Manifest.Layers[1:])
	}
}

func TestAnUpdateCostsTheChangedPackage(t *testing.T) {
	build := func(log string, since *oci.Image, newer ...string) *image.Image {
		install := append(npmInstall(newer...), it.File("var/log/install.log", log), it.File("app/node_modules/.package-lock.json", log))
		return regroup(t, pruneStore(t), it.New(install).OCI(t), seal.RegroupOptions{Since: since})
	}
	old := build("Monday", nil)

	for _, since := range []*oci.Image{nil, old.OCI()} {
		assert.Empty(t, fetched(old, build("Monday", since)))
		assert.Equal(t, []string{"logs and package databases"}, fetched(old, build("Friday", since)))
		assert.Equal(t, []string{"npm p3", "logs and package databases"}, fetched(old, build("Friday", since, "p3")))
	}

	// What changed comes last, for the stores that fetch all that follows a changed layer.
	layers := build("Monday", old.OCI(), "p3").LayerSizes()
	assert.Equal(t, "npm p3", layers[len(layers)-2].Holds)
}

func TestALargePackageIsDivided(t *testing.T) {
	build := func(version string, since *oci.Image) *image.Image {
		layer := npmPackage("large", version, 10)
		for i := range 6 {
			layer = append(layer, it.Sized(fmt.Sprintf("app/node_modules/large/assets/%d", i), 1<<20))
		}
		return regroup(t, pruneStore(t), it.New(layer).OCI(t), seal.RegroupOptions{Since: since, Compression: seal.None})
	}

	old := build("1.0.0", nil)
	assert.Greater(t, len(old.Layers()), 2)
	assert.Len(t, fetched(old, build("1.0.1", old.OCI())), 1)
}

// recompressed gives the image as another compressor would have made it.
func recompressed(t *testing.T, img *oci.Image, change func(tar []byte) []byte) *oci.Image {
	b := it.New()
	for i := range img.Manifest.Layers {
		require.NoError(t, img.ReadLayer(t.Context(), i, func(r io.Reader) error {
			tar, err := io.ReadAll(r)
			b.Add(change(tar), it.Gzip)
			return err
		}))
	}

	b.Config = img.Config
	return b.OCI(t)
}

func TestTheBlobsOfTheReleaseAreUsedAgain(t *testing.T) {
	source := it.New(npmInstall()).OCI(t)
	ours := regroup(t, pruneStore(t), source, seal.RegroupOptions{}).OCI()
	release := recompressed(t, ours, bytes.Clone)
	require.NotEqual(t, ours.Manifest.Layers, release.Manifest.Layers)

	cache := pruneStore(t)
	again := regroup(t, cache, source, seal.RegroupOptions{Since: release})
	assert.Equal(t, release.Manifest.Layers, again.OCI().Manifest.Layers)

	t.Run("and are fetched only once", func(t *testing.T) {
		gone := *release
		gone.Blobs = func(context.Context, ocispec.Descriptor) (io.ReadCloser, error) { return nil, io.ErrClosedPipe }
		assert.Equal(t, release.Manifest.Layers, regroup(t, cache, source, seal.RegroupOptions{Since: &gone}).OCI().Manifest.Layers)
	})

	t.Run("unless another compression is asked for", func(t *testing.T) {
		for _, l := range regroup(t, cache, source, seal.RegroupOptions{Since: release, Compression: seal.Zstd}).OCI().Manifest.Layers {
			assert.Equal(t, ocispec.MediaTypeImageLayerZstd, l.MediaType)
		}
	})

	t.Run("unless they are not what its config says", func(t *testing.T) {
		altered := recompressed(t, ours, func(tar []byte) []byte { return bytes.ReplaceAll(tar, []byte("1.0.0"), []byte("6.6.6")) })
		before, err := seal.Import(t.Context(), cache, "test", source)
		require.NoError(t, err)

		_, _, err = seal.Regroup(t.Context(), cache, before, seal.RegroupOptions{Room: 40, Compression: seal.Gzip, Since: altered})
		require.ErrorIs(t, err, oci.ErrDamaged)
		assert.ErrorContains(t, err, "--since")
	})
}

func TestTheGroupingOfTheReleaseIsKept(t *testing.T) {
	source := it.New(npmInstall()).OCI(t)
	cache := pruneStore(t)
	old := regroup(t, cache, source, seal.RegroupOptions{Room: 4})

	assert.NotEmpty(t, fetched(old, regroup(t, cache, source, seal.RegroupOptions{})))
	assert.Empty(t, fetched(old, regroup(t, cache, source, seal.RegroupOptions{Since: old.OCI()})))
	assert.Len(t, regroup(t, cache, source, seal.RegroupOptions{Since: old.OCI(), Room: 2}).Layers(), 2, "a lower limit wins")
}

func TestDamagedNotesChangeNoFile(t *testing.T) {
	source := it.New(npmInstall())
	cache := pruneStore(t)
	sound := regroup(t, cache, source.OCI(t), seal.RegroupOptions{}).OCI()

	damages := map[string]func(note map[string]any){
		"a part twice":   func(n map[string]any) { n["parts"] = slices.Repeat(n["parts"].([]any), 2) },
		"no parts":       func(n map[string]any) { delete(n, "parts") },
		"a wrong step":   func(n map[string]any) { n["runs"] = [][2]int{{9, 5}} },
		"a long run":     func(n map[string]any) { n["runs"] = [][2]int{{0, 1 << 40}} },
		"a wrong entry":  func(n map[string]any) { n["steps"] = []map[string]int{{"entry": 999}} },
		"another format": func(n map[string]any) { n["runs"] = "text" },
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			config := sound.Config
			config.History = slices.Clone(config.History)
			for i, entry := range config.History[1:] {
				format, text, _ := strings.Cut(entry.Comment, " ")
				var note map[string]any
				require.NoError(t, json.Unmarshal([]byte(text), &note))
				damage(note)
				config.History[i+1].Comment = format + " " + string(it.JSON(note))
			}
			release, err := oci.New(it.JSON(config), sound.Manifest.Layers, nil, sound.Blobs)
			require.NoError(t, err)

			read, err := image.Scan(t.Context(), "release", release, index.Options{})
			require.NoError(t, err)
			assert.Len(t, read.LayerSizes(), 12)

			img := regroup(t, cache, source.OCI(t), seal.RegroupOptions{Since: release})
			assert.Equal(t, withoutTimes(it.View(source.Scan(t))), withoutTimes(it.View(reread(t, img))))
		})
	}
}

func TestEachFileIsBlamedOnItsStep(t *testing.T) {
	source := it.New(
		it.Layer{it.File("etc/old", "base"), it.File("etc/conf", "base"), it.File("doc/a", "base")},
		append(npmPackage("p", "1.0.0", 1000), it.File("bin/tool", "tool")),
		it.Layer{it.Whiteout("etc/old"), it.File("app/node_modules/p/patched.js", "patch"), it.Dir("empty")},
		it.Layer{it.File("etc/conf", "own"), it.Whiteout("doc"), it.Link("bin/twin", "bin/tool")},
	).OCI(t)
	stable := regroup(t, pruneStore(t), source, seal.RegroupOptions{Keep: 1, Room: 1})

	// An image that was regrouped twice still knows.
	twice := regroup(t, pruneStore(t), stable.OCI(), seal.RegroupOptions{Keep: 1})
	for _, img := range []*image.Image{reread(t, stable), reread(t, twice)} {
		written, hidden := map[string]string{}, map[string]string{}
		for f := range img.Tree().Root().History() {
			switch {
			case f.HiddenBy != index.Visible && f.Type != index.Dir:
				hidden[f.Node.Path()] = img.HiderOf(f).Instruction
			case f.Type != index.Dir || f.Node.Path() == "/empty":
				written[f.Node.Path()] = img.OriginOf(f).Instruction
			}
		}

		assert.Equal(t, map[string]string{
			"/app/node_modules/p/index.js": "RUN step 2", "/app/node_modules/p/package.json": "RUN step 2", "/bin/tool": "RUN step 2",
			"/app/node_modules/p/patched.js": "RUN step 3", "/empty": "RUN step 3",
			"/etc/conf": "RUN step 4", "/bin/twin": "RUN step 4",
		}, written)
		assert.Equal(t, map[string]string{"/etc/old": "RUN step 3", "/etc/conf": "RUN step 4", "/doc/a": "RUN step 4"}, hidden)

		stored := map[string]int64{}
		var download int64
		for _, line := range image.SumLines(img.LayerSizes()) {
			stored[line.Instruction] += line.Stored
			download += line.Download
		}
		assert.Equal(t, map[string]int64{"RUN step 1": 12, "RUN step 2": 1037, "RUN step 3": 5, "RUN step 4": 3}, stored)
		assert.Equal(t, img.Sizes().Download, download)
	}
}

func TestRegroupKeepsAHistoryThatTellsOfNoLayer(t *testing.T) {
	source := it.New(it.Layer{it.File("base", "")}, npmInstall())
	source.Config.History = []ocispec.History{{CreatedBy: "made by hand"}}
	img := reread(t, regroup(t, pruneStore(t), source.OCI(t), seal.RegroupOptions{Keep: 1}))

	assert.Equal(t, "made by hand", img.OCI().Config.History[0].CreatedBy)
	assert.True(t, img.Regrouped(1))
	for _, l := range img.LayerSizes() {
		assert.Empty(t, l.Instruction)
	}
}
