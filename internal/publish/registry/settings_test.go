package registry_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	inmemory "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/internal/testing/imagetest"
)

// network gives names to registries on loopback. Its clients can reach nothing else.
type network struct {
	t     *testing.T
	hosts map[string]*host
	cache *blobcache.Store
	notes []string
}

// host is a registry that notes its requests. Tests fill it through a second server, which is plain and notes nothing.
type host struct {
	server, back *httptest.Server
	fault        fault

	mu       sync.Mutex
	requests []string
}

func newNetwork(t *testing.T) *network { return &network{t: t, hosts: map[string]*host{}} }

// add starts a registry, with TLS if config is not nil. Its certificate is for any name beneath example.com.
func (n *network) add(name string, config *tls.Config) *host {
	quiet := log.New(io.Discard, "", 0)
	sound := inmemory.New(inmemory.Logger(quiet))

	h := &host{back: httptest.NewServer(sound)}
	h.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		h.requests = append(h.requests, r.Method+" "+r.URL.RequestURI())
		h.mu.Unlock()
		if h.fault == nil || !h.fault(w, r) {
			sound.ServeHTTP(w, r)
		}
	}))
	h.server.Config.ErrorLog = quiet
	h.server.TLS = config
	if config == nil {
		h.server.Start()
	} else {
		h.server.StartTLS()
	}

	n.t.Cleanup(h.server.Close)
	n.t.Cleanup(h.back.Close)
	n.hosts[name] = h
	return h
}

// put pushes a new image, and gives its digest.
func (h *host) put(t *testing.T, path string) string {
	img, err := random.Image(64, 1)
	require.NoError(t, err)
	require.NoError(t, crane.Push(img, h.back.Listener.Addr().String()+"/"+path))
	digest, err := img.Digest()
	require.NoError(t, err)
	return digest.String()
}

func (h *host) seen(text string) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.requests), func(r string) bool { return !strings.Contains(r, text) })
}

func (h *host) certificate() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.server.Certificate().Raw}))
}

// client takes the files of Docker's folder. One called buildkitd.toml is named as such, and DIR in it is that folder.
func (n *network) client(files map[string]string) *registry.Client {
	dir := n.t.TempDir()
	buildkitFile := ""
	if text, ok := files["buildkitd.toml"]; ok {
		files["buildkitd.toml"] = strings.ReplaceAll(text, "DIR", dir)
		buildkitFile = filepath.Join(dir, "buildkitd.toml")
	}
	imagetest.WriteFiles(n.t, dir, files)
	settings, err := registry.ReadSettings([]string{dir}, buildkitFile)
	require.NoError(n.t, err)

	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		name, _, _ := strings.Cut(address, ":")
		h := n.hosts[name]
		if h == nil {
			return nil, fmt.Errorf("%s is down", name)
		}
		return (&net.Dialer{}).DialContext(ctx, "tcp", h.server.Listener.Addr().String())
	}
	return registry.New(registry.Options{
		Keychain:  authn.NewMultiKeychain(),
		Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true},
		Settings:  settings,
		Cache:     n.cache,
		Notify:    func(note string) { n.notes = append(n.notes, note) },
	})
}

// pullWhole reads an image with its layer, and gives its digest.
func pullWhole(t *testing.T, client *registry.Client, ref string) (string, error) {
	target, err := client.Resolve(t.Context(), ref)
	if err != nil {
		return "", err
	}
	img, err := oci.Load(t.Context(), target.Blobs, target.Descriptor)
	if err != nil {
		return "", err
	}
	return img.Descriptor.Digest.String(), img.VerifyLayer(t.Context(), 0)
}

func TestARegistryIsReachedAsTheSettingsSay(t *testing.T) {
	n := newNetwork(t)
	plain := n.add("plain.example.com", nil)
	private := n.add("private.example.com", &tls.Config{})
	mutual := n.add("mutual.example.com", &tls.Config{ClientAuth: tls.RequireAnyClientCert})
	n.hosts["192.0.2.7"] = plain

	ca := private.certificate()
	der, err := x509.MarshalPKCS8PrivateKey(private.server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	for _, h := range []*host{plain, private, mutual} {
		h.put(t, "app:1")
	}

	type files = map[string]string
	tests := []struct {
		name, host string
		files      files
		refusal    string
	}{
		{"plain HTTP unasked", "plain.example.com", nil, "list it under insecure-registries"},
		{"Docker's insecure host", "plain.example.com", files{"daemon.json": `{"insecure-registries": ["plain.example.com"]}`}, ""},
		{"the same as a URL, from Windows", "plain.example.com", files{"daemon.json": "\ufeff{\r\n\"insecure-registries\": [\"http://plain.example.com/\"]}"}, ""},
		{"the same on another port", "plain.example.com", files{"daemon.json": `{"insecure-registries": ["plain.example.com:5000"]}`}, "insecure-registries"},
		{"Docker's insecure network", "192.0.2.7", files{"daemon.json": `{"insecure-registries": ["192.0.2.0/24"]}`}, ""},
		{"another network", "192.0.2.7", files{"daemon.json": `{"insecure-registries": ["192.0.2.128/25"]}`}, "insecure-registries"},
		{"BuildKit's http", "plain.example.com", files{"buildkitd.toml": "debug = true\n[registry.'plain.example.com']\nhttp = true"}, ""},
		{"BuildKit's insecure is not http", "plain.example.com", files{"buildkitd.toml": "[registry.'plain.example.com']\ninsecure = true"}, "http = true"},

		{"an unknown authority", "private.example.com", files{"daemon.json": "\n"}, "/etc/docker/certs.d/private.example.com/ca.crt"},
		{"certs.d", "private.example.com", files{"certs.d/private.example.com/ca.crt": ca}, ""},
		{"another host's certs.d", "private.example.com", files{"certs.d/mutual.example.com/ca.crt": ca}, "unknown authority"},
		{"no certificate", "private.example.com", files{"certs.d/private.example.com/ca.crt": "text"}, "ca.crt holds no certificate"},
		{"BuildKit's ca", "private.example.com", files{"ca.pem": ca, "buildkitd.toml": "[registry.'private.example.com']\nca = ['DIR/ca.pem']"}, ""},
		{"BuildKit's folder", "private.example.com", files{"d/x.crt": ca, "buildkitd.toml": "[registry.'private.example.com']\ntlsconfigdir = ['DIR/d']"}, ""},
		{"BuildKit's insecure", "private.example.com", files{"buildkitd.toml": "[registry.'private.example.com']\ninsecure = true"}, ""},
		{"Docker's insecure with TLS", "private.example.com", files{"daemon.json": `{"insecure-registries": ["private.example.com"]}`}, ""},

		{"a client's certificate", "mutual.example.com", files{
			"certs.d/mutual.example.com/ca.crt": ca, "certs.d/mutual.example.com/me.cert": ca, "certs.d/mutual.example.com/me.key": key,
		}, ""},
		{"BuildKit's key pair", "mutual.example.com", files{"c": ca, "k": key,
			"buildkitd.toml": "[registry.'mutual.example.com']\nca = ['DIR/c']\n[[registry.'mutual.example.com'.keypair]]\ncert = 'DIR/c'\nkey = 'DIR/k'",
		}, ""},
		{"a certificate without its key", "mutual.example.com", files{"certs.d/mutual.example.com/me.cert": ca}, "me.key"},

		{"a broken daemon.json", "plain.example.com", files{"daemon.json": "{"}, "daemon.json: unexpected end"},
	}
	for _, test := range tests {
		client := n.client(test.files)
		_, err := pullWhole(t, client, test.host+"/app:1")
		if test.refusal != "" {
			require.ErrorContains(t, err, test.refusal, test.name)
			continue
		}

		require.NoError(t, err, test.name)
		img := imagetest.New(imagetest.Layer{imagetest.File("name", test.name)}).OCI(t)
		require.NoError(t, client.PushImage(t.Context(), test.host+"/pushed", img), test.name)
	}
}

func TestAMistakeInBuildKitsFileIsLocated(t *testing.T) {
	dir := imagetest.WriteFiles(t, t.TempDir(), map[string]string{
		"type.toml":   "[registry.'a.example']\nmirrors = 'b.example'\n",
		"secret.toml": "[registry.'a.example']\nmirrors = ['https://me:hidden@b.example']\n",
	})
	for file, want := range map[string]string{"type.toml": "type.toml:2: ", "secret.toml": "with no user or password", "missing.toml": "missing.toml cannot be read"} {
		_, err := registry.ReadSettings(nil, filepath.Join(dir, file))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hidden")
	}
}

func TestDockersMirrorsServeDockerHubAlone(t *testing.T) {
	n := newNetwork(t)
	mirror := n.add("mirror.example.com", nil)
	want := mirror.put(t, "library/debian:13")
	client := n.client(map[string]string{"daemon.json": `{"registry-mirrors": ["http://mirror.example.com/"]}`})

	got, err := pullWhole(t, client, "debian:13")
	require.NoError(t, err)
	assert.Equal(t, want, got)

	_, err = pullWhole(t, client, "other.example.com/library/debian:13")
	require.ErrorContains(t, err, "other.example.com is down")
}

func TestMirrorsAreAskedInTurnAndNeverWrittenTo(t *testing.T) {
	n := newNetwork(t)
	mirror := n.add("mirror.example.com", &tls.Config{})
	origin := n.add("origin.example.com", nil)
	mirrored := mirror.put(t, "proxy/team/app:1")
	unmirrored := origin.put(t, "team/app:2")
	client := n.client(map[string]string{
		"certs.d/mirror.example.com/ca.crt": mirror.certificate(),
		"buildkitd.toml":                    "[registry.'origin.example.com']\nhttp = true\nmirrors = ['dead.example.com', 'mirror.example.com/proxy']",
	})

	got, err := pullWhole(t, client, "origin.example.com/team/app:1")
	require.NoError(t, err)
	assert.Equal(t, mirrored, got)
	assert.Empty(t, origin.seen(""))
	assert.NotEmpty(t, mirror.seen("GET /v2/proxy/team/app/manifests/1?ns=origin.example.com"))

	got, err = pullWhole(t, client, "origin.example.com/team/app:2")
	require.NoError(t, err)
	assert.Equal(t, unmirrored, got)
	require.Len(t, n.notes, 1)
	assert.Contains(t, n.notes[0], "going on without the mirror dead.example.com")

	asked := len(mirror.seen(""))
	img := imagetest.New().OCI(t)
	require.NoError(t, client.PushImage(t.Context(), "origin.example.com/team/app", img))
	require.NoError(t, client.Tag(t.Context(), "origin.example.com/team/app:1", registry.Manifest{Type: img.Descriptor.MediaType, Data: img.RawManifest}))
	assert.Len(t, mirror.seen(""), asked)
}

func TestATagCostsAPullOnlyWhenItHasMoved(t *testing.T) {
	n := newNetwork(t)
	h := n.add("localhost", nil)
	cache, err := blobcache.Open(t.TempDir(), blobcache.DefaultLimit)
	require.NoError(t, err)
	defer cache.Close()
	n.cache = cache

	pulls := func(want string) int {
		got, err := pullWhole(t, n.client(nil), repository+":1")
		require.NoError(t, err)
		assert.Equal(t, want, got)
		return len(h.seen("GET /v2/app/manifests/"))
	}
	first := h.put(t, "app:1")
	assert.Equal(t, 1, pulls(first))
	assert.Equal(t, 1, pulls(first))
	moved := h.put(t, "app:1")
	assert.Equal(t, 2, pulls(moved))

	// GET serves where HEAD is refused, or gives no digest.
	for i, status := range []int{http.StatusMethodNotAllowed, http.StatusOK} {
		h.fault = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodHead {
				w.WriteHeader(status)
			}
			return r.Method == http.MethodHead
		}
		assert.Equal(t, 3+i, pulls(moved))
	}
}
