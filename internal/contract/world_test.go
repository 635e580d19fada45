package contract_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/update"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

// world is an image that meets every property, with names and numbers drawn from a seed. A property's spoil function
// changes it before it is built.
type world struct {
	random *rand.Rand
	// names replaces DIR, WORD, UID, MODE and SUM in checks, paths and texts.
	names *strings.Replacer
	uid   int
	mode  int64

	files       map[string]it.Entry
	later       []it.Layer
	config      dockerspec.DockerOCIImageConfig
	platform    ocispec.Platform
	annotations map[string]string
	listing     oci.Listing
	rebased     bool
}

const (
	worldLoader   = "/lib/ld-linux-x86-64.so.2"
	worldSettings = `{"name": "WORD", "level": "info", "release": "1.10.2", "tags": ["a", "b"], "plugins": [{"id": "WORD", "on": true}]}`
	worldPasswd   = "root:x:0:0::/root:/bin/sh\napp:x:UID:UID::/home/app:/bin/sh\nguest:x:7:7::/:/bin/sh\n"
	worldGroup    = "root:x:0:\napp:x:UID:\nstaff:x:50:app\n"
)

func newWorld(seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), files: map[string]it.Entry{}}
	w.uid = 1000 + w.random.IntN(60000)
	w.mode = pick(w, int64(0o600), 0o640, 0o644)

	word := w.word()
	w.names = strings.NewReplacer(
		"DIR", "/"+w.word()+"/"+w.word(), "WORD", word, "UID", fmt.Sprint(w.uid), "MODE", fmt.Sprintf("%04o", w.mode),
		"SUM", fmt.Sprintf("%x", sha256.Sum256([]byte(word))),
	)

	w.write("/etc/passwd", worldPasswd)
	w.write("/etc/group", worldGroup)
	w.write("/var/lib/dpkg/status", "Package: git\nVersion: 2.47.3\n")
	w.write("/app/settings.json", worldSettings)
	w.write("/app/conf/a.conf", "port WORD\n")
	w.write("/app/conf/b.conf", "host\n")
	w.write("/usr/share/test.pem", w.token())
	w.put(
		it.Dir("DIR").Owner(w.uid, w.uid), it.Dir("DIR/sub").Owner(w.uid, w.uid), it.Symlink("DIR/sub/link", "../state").Owner(w.uid, w.uid),
		it.File("DIR/state", word).Owner(w.uid, w.uid).Mode(w.mode),
		it.File("/usr/bin/ping", "").Mode(0o755).Xattr("security.capability", it.NetRaw), it.File("/usr/bin/su", "").Mode(0o4755),
		it.ELF{Interpreter: worldLoader, Needed: []string{"libshop.so"}}.At("/usr/bin/serve"), it.ELF{}.At("/usr/bin/tool"),
		it.ELF{}.At(worldLoader), it.ELF{}.At("/lib/libshop.so"), it.ELF{Needed: []string{"libgone.so"}}.At("/usr/bin/orphan"),
		npm("/app", "ws", "8.18.0"), npm("/app", "left-pad", "1.3.0"), npm("/opt", "left-pad", "1.0.0"),
		it.Sized("/var/cache/blob", 5000),
	)
	for range w.random.IntN(8) {
		w.write("/srv/"+w.word()+"/"+w.word(), w.word())
	}

	c := &w.config
	c.User, c.WorkingDir, c.StopSignal = "app", "/app", "SIGINT"
	c.Entrypoint, c.Cmd = []string{"serve"}, []string{"--port", "80"}
	c.Env = []string{"PATH=/usr/local/bin:/usr/bin", "STAGE=" + word, "PUBLIC_TOKEN=" + w.token()}
	c.Labels = map[string]string{"team": word}
	c.ExposedPorts, c.Volumes = map[string]struct{}{"80/tcp": {}}, map[string]struct{}{"/data": {}}
	c.Healthcheck = &dockerspec.HealthcheckConfig{Test: []string{"CMD", "tool"}}

	w.platform = ocispec.Platform{OS: "linux", Architecture: "amd64", Variant: pick(w, "", "v2", "v3")}
	w.annotations = map[string]string{"base": word}
	w.listing = oci.Listing{
		HasIndex: true, Annotations: map[string]string{"source": word},
		Platforms: []ocispec.Platform{{OS: "linux", Architecture: "arm64"}, {OS: "linux", Architecture: "amd64"}},
	}
	return w
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) letters(alphabet string, n int) string {
	letters := make([]byte, n)
	for i := range letters {
		letters[i] = pick(w, []byte(alphabet)...)
	}
	return string(letters)
}

func (w *world) word() string { return w.letters("bcdfghjklmnpqrstvwxz", 8) }

func (w *world) token() string {
	return "ghp" + "_" + w.letters("abcdefghijkmnopqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789", 36)
}

func (w *world) put(entries ...it.Entry) {
	for _, e := range entries {
		e.Header.Name = w.names.Replace(e.Header.Name)
		w.files[path.Clean(e.Header.Name)] = e
	}
}

func (w *world) file(name string) it.Entry { return w.files[w.names.Replace(name)] }

func (w *world) remove(name string) { delete(w.files, w.names.Replace(name)) }

func (w *world) write(name, text string) { w.put(it.File(name, w.names.Replace(text))) }

// edit changes a part of a file's text, and nothing else of the file.
func (w *world) edit(name, old, replacement string) {
	e := w.file(name)
	e.Body = strings.Replace(e.Body, w.names.Replace(old), w.names.Replace(replacement), 1)
	e.Header.Size = int64(len(e.Body))
	w.put(e)
}

func (w *world) chmod(name string, mode int64) { w.put(w.file(name).Mode(mode)) }

// ship adds a file in one layer, and deletes it in the next.
func (w *world) ship(e it.Entry) {
	e.Header.Name = w.names.Replace(e.Header.Name)
	w.later = append(w.later, it.Layer{e}, it.Layer{it.Whiteout(e.Header.Name)})
}

// subject builds the image: a base layer, the files, a file that is shipped and deleted, and whatever came later.
func (w *world) subject(t *testing.T) contract.Subject {
	var own it.Layer
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		own = append(own, w.files[name])
	}

	base := it.Layer{it.Sized("/base", 10_000)}
	baseID := digest.FromBytes(base.Tar())
	if w.rebased {
		base = append(base, it.File("/other", ""))
	}

	layers := []it.Layer{base, own, {it.Sized("/tmp/build.log", 100)}, {it.Whiteout("/tmp/build.log")}}
	b := it.New(append(layers, w.later...)...)
	b.Config.Config, b.Config.Platform = w.config, w.platform

	img := b.Scan(t)
	img.OCI().Manifest.Annotations = w.annotations
	return contract.Subject{
		Image:   img,
		Release: &update.Release{Name: "the last release", Image: it.New(base).OCI(t)},
		Listing: func(context.Context) (oci.Listing, error) { return w.listing, nil },
		Base: func(_ context.Context, ref string) ([]digest.Digest, error) {
			if ref == "" || ref == "parent" {
				return []digest.Digest{baseID}, nil
			}
			return []digest.Digest{digest.FromString(ref)}, nil
		},
	}
}
