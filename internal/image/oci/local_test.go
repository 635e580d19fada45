package oci_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

func sample(arch string) *it.Builder {
	repeated := it.Layer{it.File("etc/motd", "hello")}.Tar()
	b := it.New().Add(it.Layer{it.Sized("cache/x", 1000), it.File("bin/app", arch).Mode(0o4755), it.Link("bin/alias", "bin/app")}.Tar(), it.Gzip).
		Add(repeated, it.Gzip).Add(it.Layer{it.Whiteout("cache")}.Tar(), it.Gzip).Add(repeated, it.Gzip)
	b.Config.Architecture, b.Config.Config.Env, b.Config.Config.Cmd = arch, []string{"A=b"}, []string{"app"}
	return b
}

func scan(ctx context.Context, name, tag, arch string) (*image.Image, func() error, error) {
	local, err := oci.OpenLocal(ctx, name, tag)
	if err != nil {
		return nil, func() error { return nil }, err
	}
	var want *ocispec.Platform
	if arch != "" {
		want = &ocispec.Platform{OS: "linux", Architecture: arch}
	}
	envelope, err := local.Select(want)
	if err != nil {
		return nil, local.Close, err
	}
	img, err := image.Scan(ctx, name, envelope, index.Options{Sums: true})
	return img, local.Close, err
}

func open(t *testing.T, name, tag, arch string) (*image.Image, error) {
	img, release, err := scan(t.Context(), name, tag, arch)
	t.Cleanup(func() { assert.NoError(t, release()) })
	return img, err
}

func assertSample(t *testing.T, name, tag, arch string) {
	t.Helper()
	got, err := open(t, name, tag, arch)
	require.NoError(t, err)
	want := sample(cmp.Or(arch, "amd64")).Scan(t)
	sizes := got.Sizes()
	assert.Equal(t, [3]int64{1015, 10, 1005}, [3]int64{sizes.Stored, sizes.Visible, sizes.Hidden})
	d, err := diff.Images(t.Context(), want, got, diff.Options{Times: true, Layers: true})
	require.NoError(t, err)
	assert.True(t, d.Equal, "%+v", d)
}

func archive(files map[string]string, more ...it.Entry) []byte {
	var members it.Layer
	for _, name := range slices.Sorted(maps.Keys(files)) {
		members = append(members, it.File("./"+name, files[name]))
	}
	return append(members, more...).Tar()
}

func save(t *testing.T, data []byte) string {
	return filepath.Join(it.WriteFiles(t, t.TempDir(), map[string]string{"image": string(data)}), "image")
}

var errNeedsRoot = errors.New("skopeo needs root to unpack an OCI archive whose files are root's; `make test` runs this as root")

func TestArchivesOfOtherTools(t *testing.T) {
	ours := filepath.Join(t.TempDir(), "ours.tar")
	require.NoError(t, oci.WriteArchive(t.Context(), ours, []*oci.Image{sample("amd64").OCI(t)}, []string{"app:1"}))
	skopeo := func(from, to string, flags ...string) func(string) error {
		return func(out string) error {
			if from == "oci-archive" && os.Geteuid() != 0 {
				return errNeedsRoot
			}

			args := slices.Concat([]string{"--insecure-policy", "--tmpdir", t.TempDir(), "copy"}, flags, []string{from + ":" + ours, to + ":" + out})
			if log, err := exec.CommandContext(t.Context(), "skopeo", args...).CombinedOutput(); err != nil {
				return fmt.Errorf("skopeo, which `make test-tools` installs: %w: %s", err, log)
			}
			return nil
		}
	}
	loaded, err := tarball.ImageFromPath(ours, nil)
	require.NoError(t, err)
	for name, write := range map[string]func(out string) error{
		"ours":                     func(out string) error { return os.Link(ours, out) },
		"skopeo oci":               skopeo("oci-archive", "oci"),
		"skopeo oci-archive":       skopeo("docker-archive", "oci-archive"),
		"skopeo docker-archive":    skopeo("oci-archive", "docker-archive"),
		"skopeo zstd":              skopeo("oci-archive", "oci-archive", "--dest-compress-format", "zstd"),
		"crane tarball, as kaniko": func(out string) error { return crane.Save(loaded, "app:1", out) },
		"crane legacy":             func(out string) error { return crane.SaveLegacy(loaded, "app:1", out) },
		"crane layout":             func(out string) error { return crane.SaveOCI(loaded, out) },
		"nested layout": func(out string) error {
			p, err := layout.Write(out, empty.Index)
			if err != nil {
				return err
			}
			return p.AppendIndex(mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: loaded}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			out := filepath.Join(t.TempDir(), "image")
			err := write(out)
			if errors.Is(err, errNeedsRoot) {
				t.Skip(err)
			}
			require.NoError(t, err)

			assertSample(t, out, "", "")
		})
	}
}

// classic gives `docker save` from the classic store, in which a repeated layer is a symlink.
func classic(t *testing.T) (map[string]string, it.Entry) {
	img := sample("amd64").OCI(t)
	config := img.Manifest.Config.Digest.Encoded() + ".json"
	files := map[string]string{config: string(img.RawConfig)}
	files["manifest.json"] = `[{"Config":"` + config + `","RepoTags":["team/app:1"],"Layers":["0/layer.tar","1/layer.tar","2/layer.tar","3/layer.tar"]}]`
	for i := range 3 {
		require.NoError(t, img.ReadLayer(t.Context(), i, func(r io.Reader) error {
			data, err := io.ReadAll(r)
			files[fmt.Sprint(i, "/layer.tar")] = string(data)
			return err
		}))
	}
	return files, it.Symlink("3/layer.tar", "../1/layer.tar")
}

func TestDockerSave(t *testing.T) {
	data := archive(classic(t))
	for _, compress := range []func([]byte) []byte{bytes.Clone, it.Gzip, it.Zstd} {
		assertSample(t, save(t, compress(data)), "", "")
	}
	assertSample(t, save(t, data), "team/app:1", "")
	_, err := open(t, save(t, data), "2", "")
	require.EqualError(t, err, `it holds no image tagged "2"`)
}

func TestStandardInput(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	stdin, spool := os.Stdin, t.TempDir()
	t.Setenv("TMPDIR", spool)
	os.Stdin = r
	defer func() { os.Stdin = stdin }()
	data, written := append(archive(classic(t)), make([]byte, 1<<20)...), make(chan error)
	go func() {
		_, err := w.Write(data)
		written <- errors.Join(err, w.Close())
	}()
	assertSample(t, "-", "", "")
	require.NoError(t, errors.Join(r.Close(), <-written), "the writer's padding is read too")
	left, err := os.ReadDir(spool)
	require.NoError(t, err)
	assert.Empty(t, left)
}

// nest puts an index into a layout's blobs.
func nest(files map[string]string, manifests ...ocispec.Descriptor) ocispec.Descriptor {
	text := it.Index(manifests...)
	desc := oci.Describe(ocispec.MediaTypeImageIndex, []byte(text))
	files[it.BlobPath(desc.Digest)] = text
	return desc
}

func TestTheContainerdStoreSavesOnlyWhatItPulled(t *testing.T) {
	img := sample("amd64").OCI(t)
	files := it.Layout(t, img)
	attestation := oci.Describe(ocispec.MediaTypeImageManifest, []byte("absent"))
	attestation.Platform = &ocispec.Platform{OS: "unknown", Architecture: "unknown"}
	files["index.json"] = it.Index(nest(files, nest(files, sample("arm64").OCI(t).Descriptor, img.Descriptor, attestation)))
	name := save(t, it.Gzip(archive(files)))
	assertSample(t, name, "", "")
	_, err := open(t, name, "", "arm64")
	require.EqualError(t, err, "it lists linux/arm64, but was saved without that platform's blobs; it holds linux/amd64")
	_, err = open(t, name, "", "s390x")
	require.ErrorContains(t, err, "it has no image for linux/s390x, only for linux/amd64")
}

func TestWriteArchive(t *testing.T) {
	var written [2][]byte
	name := filepath.Join(t.TempDir(), "app.tar")
	for i := range written {
		require.NoError(t, oci.WriteArchive(t.Context(), name, []*oci.Image{sample("arm64").OCI(t), sample("amd64").OCI(t)}, []string{"app", "registry.example/app:2"}))
		var err error
		written[i], err = os.ReadFile(name)
		require.NoError(t, err)
	}
	assert.Equal(t, written[0], written[1])
	assertSample(t, name, "", "arm64")
	assertSample(t, name, "2", "amd64")
}

func TestTwoImagesNeedATag(t *testing.T) {
	first, second := sample("amd64").OCI(t), it.New().OCI(t)
	files := it.Layout(t, first)
	maps.Copy(files, it.Layout(t, second))
	first.Descriptor.Annotations = map[string]string{ocispec.AnnotationRefName: "first"}
	files["index.json"] = it.Index(first.Descriptor, second.Descriptor)
	dir := it.WriteFiles(t, t.TempDir(), files)
	_, err := open(t, dir, "", "amd64")
	require.ErrorContains(t, err, "pick one as PATH:TAG")
	name, tag, ok := oci.SplitLocal(dir + ":first")
	require.True(t, ok)
	assertSample(t, name, tag, "amd64")
}

func TestDamageNamesTheDigest(t *testing.T) {
	img := sample("amd64").OCI(t)
	damages := map[string]func(files map[string]string, name string){
		"missing":   func(files map[string]string, name string) { delete(files, name) },
		"truncated": func(files map[string]string, name string) { files[name] = files[name][:len(files[name])/2] },
		"altered":   func(files map[string]string, name string) { files[name] = files[name][:4] + "X" + files[name][5:] },
	}
	for how, damage := range damages {
		for _, d := range []digest.Digest{img.Descriptor.Digest, img.Manifest.Config.Digest, img.Manifest.Layers[0].Digest} {
			files := it.Layout(t, img)
			damage(files, it.BlobPath(d))
			for _, name := range []string{it.WriteFiles(t, t.TempDir(), files), save(t, archive(files))} {
				_, err := open(t, name, "", "")
				require.ErrorContains(t, err, d.String(), how)
			}
		}
		for member, d := range map[string]digest.Digest{"0/layer.tar": img.Config.RootFS.DiffIDs[0], img.Manifest.Config.Digest.Encoded() + ".json": img.Manifest.Config.Digest} {
			files, link := classic(t)
			damage(files, member)
			_, err := open(t, save(t, archive(files, link)), "", "")
			require.ErrorContains(t, err, d.Encoded(), how)
		}
		b := it.New().Add(it.Layer{it.File("a", "b")}.Tar(), it.Gzip)
		d := b.Layers[0].Digest
		member := d.Encoded() + ".tar.gz"
		kaniko := map[string]string{"config": string(it.JSON(b.Config)), member: string(b.Blobs[d]), "manifest.json": `[{"Config":"config","Layers":["` + member + `"]}]`}
		damage(kaniko, member)
		_, err := open(t, save(t, archive(kaniko)), "", "")
		require.ErrorContains(t, err, d.Encoded(), how)
	}
}

func TestATruncatedArchiveNamesTheBlobThatItLacks(t *testing.T) {
	img, name := it.New(it.Layer{it.Sized("a", 9000)}).OCI(t), filepath.Join(t.TempDir(), "app.tar")
	require.NoError(t, oci.WriteArchive(t.Context(), name, []*oci.Image{img}, nil))
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	for _, cut := range [][]byte{data[:len(data)-5000], it.Gzip(data[:len(data)-5000])} {
		_, err = open(t, save(t, cut), "", "")
		require.ErrorContains(t, err, img.Manifest.Layers[0].Digest.String())
	}
}

func TestWhatIsNoImage(t *testing.T) {
	for name, want := range map[string]string{
		t.TempDir(): "not an image", save(t, nil): "not an image", save(t, []byte(strings.Repeat("FROM scratch\n", 99))): "not an image",
		save(t, it.Layer{it.File("etc/passwd", "")}.Tar()):          "not an image",
		save(t, archive(map[string]string{"index.json": "{}"})):     "it holds no image",
		save(t, archive(map[string]string{"index.json": "<html>"})): "index.json: invalid character",
		filepath.Join(t.TempDir(), "gone.tar"):                      "no such file or folder",
	} {
		_, err := open(t, name, "", "")
		require.ErrorContains(t, err, want)
	}
}

func TestReadsStayInsideTheLayout(t *testing.T) {
	img := sample("amd64").OCI(t)
	files, blob := it.Layout(t, img), it.BlobPath(img.Manifest.Layers[0].Digest)
	outside := save(t, []byte(files[blob]))
	delete(files, blob)
	dir := it.WriteFiles(t, t.TempDir(), files)
	require.NoError(t, os.Symlink(outside, filepath.Join(dir, blob)))
	_, err := open(t, dir, "", "")
	require.ErrorContains(t, err, "escapes")

	require.NoError(t, errors.Join(os.Remove(filepath.Join(dir, blob)), syscall.Mkfifo(filepath.Join(dir, blob), 0o600)))
	_, err = open(t, dir, "", "")
	require.ErrorContains(t, err, "not a regular file")

	_, err = oci.New(img.RawConfig, slices.Repeat([]ocispec.Descriptor{{Digest: "sha256:../../x"}}, 4), nil, img.Blobs)
	require.ErrorContains(t, err, `names the layer "sha256:../../x"`)
}

func TestLimits(t *testing.T) {
	it.Capped(t, func() {
		deep := it.Layout(t, sample("amd64").OCI(t))
		top := sample("amd64").OCI(t).Descriptor
		for range limits.IndexDepth + 1 {
			top = nest(deep, top, top)
		}
		deep["index.json"] = it.Index(top)
		var bomb bytes.Buffer
		require.NoError(t, tar.NewWriter(&bomb).WriteHeader(&tar.Header{Name: "blob", Size: limits.LayerBytes}))
		huge := it.WriteFiles(t, t.TempDir(), map[string]string{"index.json": ""})
		require.NoError(t, os.Truncate(filepath.Join(huge, "index.json"), 4<<30))
		for name, want := range map[string]string{
			save(t, archive(deep)): "nested deeper than the limit of 8", save(t, it.Gzip(bomb.Bytes())): "the limit of 256 GiB", huge: "the limit of 16 MiB",
		} {
			_, err := open(t, name, "", "")
			require.ErrorContains(t, err, want)
		}
	})
}

func TestSplitLocal(t *testing.T) {
	t.Chdir(it.WriteFiles(t, t.TempDir(), map[string]string{"debian/Dockerfile": "", "img/oci-layout": "", "a.tar": ""}))
	for ref, want := range map[string]string{
		"debian:trixie": "debian:trixie  false", "img:v1": "img v1 true", "a.tar:team/app:1": "a.tar team/app:1 true", "typo.tar": "typo.tar  true", "-": "-  true",
	} {
		name, tag, ok := oci.SplitLocal(ref)
		assert.Equal(t, want, fmt.Sprintf("%s %s %v", name, tag, ok))
	}
}

func TestParsePlatform(t *testing.T) {
	for text, want := range map[string]string{"arm64": "linux/arm64", "linux/arm64/v8": "linux/arm64", "linux/x86_64": "linux/amd64", "linux/arm/v6": "linux/arm/v6"} {
		p, err := oci.ParsePlatform(text)
		require.NoError(t, err)
		assert.Equal(t, want, oci.FormatPlatform(p))
	}
	for _, text := range []string{"", "linux", "linux/amd46", "windows/amd64"} {
		_, err := oci.ParsePlatform(text)
		require.ErrorContains(t, err, "is not a Linux platform", text)
	}
}

func FuzzArchive(f *testing.F) {
	b := it.New(it.Layer{it.File("a", "b")})
	f.Add(archive(it.Layout(f, b.OCI(f))))
	saved := archive(map[string]string{"c": string(it.JSON(b.Config)), "l": string(b.Blobs[b.Layers[0].Digest]), "manifest.json": `[{"Config":"c","Layers":["s"]}]`}, it.Symlink("s", "l"))
	f.Add(saved)
	f.Add(it.Gzip(saved))
	name := filepath.Join(f.TempDir(), "image")
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(name, data, 0o600))
		if img, err := open(t, name, "", ""); err == nil {
			require.GreaterOrEqual(t, min(img.Sizes().Download, img.Sizes().Visible), int64(0))
		}
	})
}
