package image_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

func TestTheFinalViewIsWhatUmociUnpacks(t *testing.T) {
	it.SkipUnlessRoot(t)

	it.Property(t, 60, func(t *rapid.T) {
		layers := it.Stack(t)
		img := it.New(layers...).Scan(t)
		unpacked := it.WithoutImplied(img, it.Unpack(t, img.OCI()))
		require.Equal(t, unpacked, it.WithoutImplied(img, it.View(img)))

		var stored, visible int64
		for _, e := range slices.Concat(layers...) {
			stored += e.Header.Size
		}
		for name, s := range unpacked {
			if s.Inode == name {
				visible += s.Size
			}
		}
		sizes := img.Sizes()
		require.Equal(t, report.Sizes{Download: sizes.Download, Stored: stored, Visible: visible, Hidden: stored - visible}, sizes)
	})
}

// members compresses as eStargz does, with a gzip stream for each piece and an empty one at the end.
func members(stream []byte) []byte {
	return slices.Concat(it.Gzip(stream[:512]), it.Gzip(stream[512:]), it.Gzip(nil))
}

// skippable compresses as zstd:chunked does, with frames that hold no data.
func skippable(stream []byte) []byte {
	frame := []byte("\x50\x2a\x4d\x18\x02\x00\x00\x00hi")
	return slices.Concat(frame, it.Zstd(stream), frame)
}

func TestCompressionsMixInOneImage(t *testing.T) {
	b := it.New()
	for i, compress := range []func([]byte) []byte{it.Gzip, it.Zstd, bytes.Clone, members, skippable} {
		b.Add(it.Layer{it.File(fmt.Sprint(i), fmt.Sprint("body ", i))}.Tar(), compress)
	}
	unterminated := it.Layer{it.File("5", "body 5")}.Tar()[:1024]
	b.Add(unterminated, it.Gzip).Add(nil, bytes.Clone).Add(nil, it.Gzip).Add(it.Layer{}.Tar(), it.Gzip).Add(unterminated, it.Gzip)
	img := b.Scan(t)
	for i := range 6 {
		f, err := img.Tree().Stat(fmt.Sprint("/", i))
		require.NoError(t, err)
		data, err := img.ReadFile(t.Context(), f)
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprint("body ", i), string(data))
	}
	want := report.Sizes{Stored: 42, Visible: 36, Hidden: 6}
	for _, blob := range b.Blobs {
		want.Download += int64(len(blob))
	}
	assert.Equal(t, want, img.Sizes(), "a repeated layer is downloaded once and stored twice")
}

func TestDamageNamesTheDigest(t *testing.T) {
	damages := map[string]func([]byte) []byte{
		"emptied": func([]byte) []byte { return nil }, "cut in half": func(b []byte) []byte { return b[:len(b)/2] },
		"a byte short": func(b []byte) []byte { return b[:len(b)-1] }, "a byte more": func(b []byte) []byte { return append(b, 0) },
		"first byte": func(b []byte) []byte { b[0]++; return b }, "fifth byte": func(b []byte) []byte { b[4]++; return b },
		"middle byte": func(b []byte) []byte { b[len(b)/2]++; return b }, "last byte": func(b []byte) []byte { b[len(b)-1]++; return b },
	}
	for format, compress := range map[string]func([]byte) []byte{"gzip": it.Gzip, "zstd": it.Zstd, "plain": bytes.Clone} {
		for name, damage := range damages {
			b := it.New().Add(it.Layer{it.File("a", strings.Repeat("text ", 900))}.Tar(), compress)
			d := b.Layers[0].Digest
			b.Blobs[d] = damage(b.Blobs[d])
			_, err := image.Scan(t.Context(), "", b.OCI(t), index.Options{})
			require.ErrorContains(t, err, d.String(), "%s, %s", format, name)
		}
		b := it.New().Add(it.Layer{}.Tar(), compress)
		b.Config.RootFS.DiffIDs[0] = digest.FromString("another layer")
		_, err := image.Scan(t.Context(), "", b.OCI(t), index.Options{})
		require.ErrorContains(t, err, b.Config.RootFS.DiffIDs[0].String(), format)
	}
}

func TestACancelledScanStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := image.Scan(ctx, "", it.Many(10, 2).OCI(t), index.Options{})
	require.ErrorIs(t, err, context.Canceled)
}

func TestHistory(t *testing.T) {
	b := it.New(it.Layer{}, it.Layer{}, it.Layer{})
	history := []ocispec.History{
		{CreatedBy: "/bin/sh -c #(nop) ADD file:abc in / "},
		{CreatedBy: "/bin/sh -c #(nop)  ARG OLD=1", EmptyLayer: true},
		{CreatedBy: "ARG NODE=22", EmptyLayer: true},
		{CreatedBy: "RUN |2 NODE=24 FLAGS=-a -b /bin/sh -c npm   ci # buildkit"},
		{CreatedBy: "/bin/sh -c DB_PASSWORD=" + "correct-horse" + " migrate"},
	}
	instructions := func(history []ocispec.History) (all []string) {
		b.Config.History = history
		for _, l := range b.Scan(t).LayerSizes() {
			all = append(all, l.Instruction)
		}
		return all
	}
	assert.Equal(t, []string{"", "", ""}, instructions(nil))
	assert.Equal(t, []string{"", "", ""}, instructions(history[:4]), "a short history could blame the wrong line")
	assert.Equal(t, []string{"ADD file:abc in /", "RUN npm ci", "RUN DB_PASSWORD=*** migrate"}, instructions(history))
	assert.Equal(t, map[string]string{"OLD": "1", "NODE": "24", "FLAGS": "-a -b"}, image.Args(b.OCI(t)))
}

func TestAnImageWithoutLayers(t *testing.T) {
	img := it.New().Scan(t)
	assert.Zero(t, img.Sizes())
	assert.Nil(t, img.Origin(0))
	db, err := img.Accounts(t.Context())
	require.NoError(t, err)
	assert.Empty(t, db.Users)
}

func TestAccountsBehindLinks(t *testing.T) {
	db, err := it.New(it.Layer{
		it.File("data/users", "app:x:7:7::/app:/bin/sh\n"), it.Symlink("etc/passwd", "../data/users"), it.File("data/groups", "app:x:7:\n"), it.Link("etc/group", "data/groups"),
	}).Scan(t).Accounts(t.Context())
	require.NoError(t, err)
	id, err := db.Resolve("app:app")
	require.NoError(t, err)
	assert.EqualValues(t, 7, id.GID)
}

func packages(t *testing.T, layers ...it.Layer) (all []string) {
	img, err := image.Scan(t.Context(), "", it.New(layers...).OCI(t), index.Options{})
	require.NoError(t, err)
	found, err := img.Packages(t.Context())
	require.NoError(t, err)
	for _, p := range found {
		all = append(all, p.Ecosystem+" "+p.Name+" "+p.Version)
	}
	return all
}

func TestPackages(t *testing.T) {
	assert.ElementsMatch(t, []string{"dpkg bash 5.2-1", "dpkg tzdata 2025a", "apk musl 1.2.5-r0", "npm @s/a 1.0.0", "npm linked 2.0.0", "python PyYAML 6.0", "python old 0.1"}, packages(t, it.Layer{
		it.File("var/lib/dpkg/status", "Package: bash\nStatus: install ok installed\nDescription: x\n Version: 0\nVersion: 5.2-1\n\nPackage: vim\nStatus: deinstall ok config-files\nVersion: 9\n"),
		it.File("var/lib/dpkg/status.d/tzdata", "Package: tzdata\nVersion: 2025a\n"),
		it.File("lib/apk/db/installed", "C:Q1\nP:musl\nV:1.2.5-r0\n\n"),
		it.File("app/package.json", `{"name":"the-app","version":"1.0.0"}`),
		it.File("app/node_modules/@s/a/package.json", "\ufeff"+`{"name":"@s/a","version":"1.0.0"}`),
		it.File("app/node_modules/@s/a/test/package.json", `{"name":"fixture","version":"1.0.0"}`),
		it.File("app/node_modules/gone/package.json", `{"name":"gone","version":"1.0.0"}`),
		it.File("a-store/3f", `{"name":"linked","version":"2.0.0"}`), it.Link("app/node_modules/linked/package.json", "a-store/3f"),
		it.File("py/PyYAML-6.0.dist-info/METADATA", "Metadata-Version: 2.1\r\nName: PyYAML\r\nVersion: 6.0\r\n\r\nName: prose"),
		it.File("py/old.egg-info", "Name: old\nVersion: 0.1\n"),
	}, it.Layer{it.Whiteout("app/node_modules/gone")}))
}

func TestARecordTooLargeToDigestIsStillRead(t *testing.T) {
	record := "Name: big\nVersion: 1\n\n" + strings.Repeat("x", index.MaxDigested)
	assert.Equal(t, []string{"python big 1"}, packages(t, it.Layer{it.File("big.dist-info/METADATA", record)}))
}

func BenchmarkScan(b *testing.B) {
	for _, c := range [][2]int{{10_000, 10}, {100_000, 10}, {1_000_000, 10}, {100_000, 100}} {
		b.Run(fmt.Sprintf("files=%d/layers=%d", c[0], c[1]), func(b *testing.B) {
			envelope := it.Many(c[0], c[1]).OCI(b)
			b.ReportAllocs()
			for b.Loop() {
				img, err := image.Scan(b.Context(), "", envelope, index.Options{})
				require.NoError(b, err)
				require.Positive(b, img.Sizes().Hidden)
			}
		})
	}
}
