package publish_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	inmemory "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// These tests publish output folders, so they need no engine. go-containerregistry's client judges what was pushed.

var tools = flag.String("tools", "", "the folder with cosign and docker-registry, which `make test-registries` fills")

func tool(t *testing.T, program string) string {
	if *tools == "" {
		t.Skipf("this needs %s; run `make test-registries`", program)
	}
	return filepath.Join(*tools, program)
}

// onEachRegistry runs a test on a registry with the referrers API, and on two without.
func onEachRegistry(t *testing.T, test func(t *testing.T, start func() *server)) {
	for kind, backend := range map[string]func(*testing.T) http.Handler{
		"with the API":    func(*testing.T) http.Handler { return inProcess(true) },
		"without the API": func(*testing.T) http.Handler { return inProcess(false) },
		"docker-registry": dockerRegistry,
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, func() *server { return serve(t, backend(t)) })
		})
	}
}

func inProcess(referrers bool) http.Handler {
	return inmemory.New(inmemory.Logger(log.New(io.Discard, "", 0)), inmemory.WithReferrersSupport(referrers))
}

// dockerRegistry starts Debian's on a socket of its own, and gives a proxy to it.
func dockerRegistry(t *testing.T) http.Handler {
	program := tool(t, "docker-registry")
	dir, err := os.MkdirTemp("", "registry") //nolint:usetesting // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	socket := filepath.Join(dir, "socket")
	config := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {net: unix, addr: %q}\n", dir, socket)
	imagetest.WriteFiles(t, dir, map[string]string{"config.yml": config})

	cmd := exec.CommandContext(t.Context(), program, "serve", filepath.Join(dir, "config.yml"))
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed when the test ends
	require.Eventually(t, func() bool { _, err := os.Stat(socket); return err == nil }, time.Minute, 10*time.Millisecond)

	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "localhost"})
	proxy.Transport = &http.Transport{Dial: func(string, string) (net.Conn, error) { return net.Dial("unix", socket) }}
	return proxy
}

// server stands in front of a registry. It notes each request, and refuses what some registries do.
type server struct {
	address string
	backend http.Handler

	mu       sync.Mutex
	requests []string
	// immutable refuses to write a tag that exists, and onlyImages any manifest that has a subject.
	immutable, onlyImages bool
}

func serve(t *testing.T, backend http.Handler) *server {
	s := &server{backend: backend}
	front := httptest.NewServer(s)
	t.Cleanup(front.Close)
	s.address = front.Listener.Addr().String()
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.Method+" "+r.URL.RequestURI())
	s.mu.Unlock()

	if code := s.refusal(r); code != "" {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprintf(w, `{"errors": [{"code": %q}]}`, code)
		return
	}
	s.backend.ServeHTTP(w, r)
}

func (s *server) refusal(r *http.Request) string {
	if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "/manifests/") {
		return ""
	}

	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	if s.onlyImages && strings.Contains(string(body), `"subject"`) {
		return "MANIFEST_INVALID"
	}

	if s.immutable && !strings.Contains(r.URL.Path, "sha256:") {
		head := httptest.NewRequest(http.MethodHead, r.URL.Path, nil)
		head.Header.Set("Accept", "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json")
		answer := httptest.NewRecorder()
		s.backend.ServeHTTP(answer, head)
		if answer.Code == http.StatusOK {
			return "TAG_INVALID"
		}
	}
	return ""
}

func (s *server) seen(text string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r string) bool { return !strings.Contains(r, text) })
}

// built is one platform of the image app, and what its run's report says.
type built struct {
	architecture, content string
	annotations           map[string]string
	checks                []report.Check
}

var passedCheck = []report.Check{{Name: "path /file", Kind: "path", Status: report.Pass}}

func twoPlatforms(content string) []built {
	return []built{
		{architecture: "amd64", content: content, checks: passedCheck},
		{architecture: "arm64", content: content, checks: passedCheck},
	}
}

// folder writes the output folder of such a run.
func (b built) folder(t *testing.T) string {
	builder := imagetest.New(imagetest.Layer{imagetest.File("file", b.content), imagetest.File(b.architecture, "")})
	builder.Config.Architecture = b.architecture
	plain := builder.OCI(t)
	img, err := oci.New(plain.RawConfig, plain.Manifest.Layers, b.annotations, plain.Blobs)
	require.NoError(t, err)

	run := report.Run{Version: report.Version, Project: "shop", Passed: true, Images: []report.Image{{
		Name: "app", Platform: "linux/" + b.architecture, Status: report.Pass, Digest: img.Descriptor.Digest.String(),
		Archive: "app.tar", Contract: "contract.yaml", Checks: b.checks, Sources: map[string]string{"Dockerfile": "same"},
	}}}
	dir := imagetest.WriteFiles(t, t.TempDir(), map[string]string{"report.json": string(imagetest.JSON(run))})
	require.NoError(t, oci.WriteArchive(t.Context(), filepath.Join(dir, "app.tar"), []*oci.Image{img}, []string{"app"}))
	return dir
}

// options keep a command from this machine's credentials, settings and variables.
func options(t *testing.T, tags ...string) pipeline.Options {
	none := func(string) (string, bool) { return "", false }
	env := &workspace.Environment{Now: time.Now, Keychain: authn.NewMultiKeychain(), Variable: none, SecretVariable: none}
	return pipeline.Options{Tags: tags, CacheDir: t.TempDir(), Environment: env}
}

// publish gives the report, and its errors or the command's.
func publish(t *testing.T, opts pipeline.PublishOptions, platforms ...built) (*report.Run, error) {
	for _, platform := range platforms {
		opts.From = append(opts.From, platform.folder(t))
	}
	return withErrors(pipeline.Publish(t.Context(), opts))
}

// stage publishes by digest, and gives REF@DIGEST.
func stage(t *testing.T, repository string, platforms ...built) string {
	run, err := publish(t, pipeline.PublishOptions{Options: options(t, repository), NoTags: true}, platforms...)
	require.NoError(t, err)
	require.Len(t, run.Published, 1)
	return run.Published[0].Ref + "@" + run.Published[0].Digest
}

func promote(t *testing.T, ref string, opts pipeline.PromoteOptions) (*report.Run, error) {
	return withErrors(pipeline.Promote(t.Context(), ref, opts))
}

func withErrors(run *report.Run, err error) (*report.Run, error) {
	if err != nil {
		return nil, err
	}
	return run, problem.List(run.Errors).Err()
}

func digestOf(t *testing.T, ref string) string {
	digest, err := crane.Digest(ref)
	require.NoError(t, err)
	return digest
}

func requireNoTag(t *testing.T, ref string) {
	_, err := crane.Digest(ref)
	require.ErrorContains(t, err, "UNKNOWN")
}

// referrers gives the content of each referrer of a digest, by the digest of its manifest.
func referrers(t *testing.T, repository, digest string) map[string]string {
	subject, err := name.NewDigest(repository + "@" + digest)
	require.NoError(t, err)
	index, err := remote.Referrers(subject)
	require.NoError(t, err)
	list, err := index.IndexManifest()
	require.NoError(t, err)

	contents := map[string]string{}
	for _, entry := range list.Manifests {
		artifact, err := remote.Image(subject.Context().Digest(entry.Digest.String()))
		require.NoError(t, err)
		layers, err := artifact.Layers()
		require.NoError(t, err)
		r, err := layers[0].Compressed()
		require.NoError(t, err)
		data, err := io.ReadAll(r)
		require.NoError(t, err)
		contents[entry.Digest.String()] = string(data)
	}
	return contents
}

func decode[T any](t *testing.T, data []byte) (value T) {
	require.NoError(t, json.Unmarshal(data, &value))
	return value
}
