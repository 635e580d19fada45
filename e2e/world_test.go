package e2e_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// server is a real registry on loopback that also serves files, and counts its requests.
type server struct {
	*httptest.Server
	address string

	mu       sync.Mutex
	files    map[string][]byte
	requests []string // "METHOD PATH"
	// meddle, if set, sees each request first, and may answer it.
	meddle func(w http.ResponseWriter, r *http.Request, next http.Handler)
}

var longAgo = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)

func newServer(referrers bool) *server {
	s, mux := &server{files: map[string][]byte{}}, http.NewServeMux()
	mux.Handle("/v2/", registry.New(registry.Logger(log.New(io.Discard, "", 0)), registry.WithReferrersSupport(referrers)))
	git, _ := exec.LookPath("git")
	mux.Handle("/git/", &cgi.Handler{Path: git, Args: []string{"http-backend"}, Root: "/git", Env: []string{"GIT_PROJECT_ROOT=" + scratch, "GIT_HTTP_EXPORT_ALL=1"}})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		data, ok := s.files[r.URL.Path]
		s.mu.Unlock()
		if !ok {
			http.NotFound(w, r)
			return
		}
		if bytes.HasPrefix(data, []byte("{")) {
			w.Header().Set("Content-Type", "application/json")
		}
		w.Header().Set("Cache-Control", "public, max-age=86400, immutable")
		http.ServeContent(w, r, "", longAgo, bytes.NewReader(data))
	})
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Method+" "+r.URL.Path)
		meddle := s.meddle
		s.mu.Unlock()
		if meddle == nil {
			mux.ServeHTTP(w, r)
		} else {
			meddle(w, r, mux)
		}
	}))
	s.address = s.Listener.Addr().String()
	return s
}

// inside is the address for a RUN step. BuildKit's steps share the host's network, and Dagger's need a service's name.
func (s *server) inside() string {
	if *onDagger {
		_, port, _ := strings.Cut(s.address, ":")
		return "server" + port + ":" + port
	}
	return s.address
}

func (s *server) serve(path string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = data
}

func (s *server) intercept(meddle func(http.ResponseWriter, *http.Request, http.Handler)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.meddle = meddle
}

// seen gives the requests so far that contain a text.
func (s *server) seen(text string) (requests []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		if strings.Contains(r, text) {
			requests = append(requests, r)
		}
	}
	return requests
}

// entry is a member of a tar archive.
type entry struct {
	tar.Header
	content string
}

func regular(name, content string, mode int64) entry {
	return entry{tar.Header{Name: name, Mode: mode, Size: int64(len(content))}, content}
}

func folder(name string, mode int64) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode}}
}

func symlink(name, target string) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}}
}

func tarOf(entries ...entry) []byte {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, e := range entries {
		e.ModTime = longAgo
		err := w.WriteHeader(&e.Header)
		if _, failure := io.WriteString(w, e.content); errors.Join(err, failure) != nil {
			panic(errors.Join(err, failure))
		}
	}
	if err := w.Close(); err != nil {
		panic(err)
	}
	return buf.Bytes()
}

// imageOf makes an image of one layer.
func imageOf(architecture string, config v1.Config, entries ...entry) v1.Image {
	data := tarOf(entries...)
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		panic(err)
	}
	img := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	if img, err = mutate.ConfigFile(img, &v1.ConfigFile{OS: "linux", Architecture: architecture, Config: config, RootFS: v1.RootFS{Type: "layers"}}); err == nil {
		img, err = mutate.Append(img, mutate.Addendum{Layer: layer, History: v1.History{CreatedBy: "made by the test", Created: v1.Time{Time: longAgo}}})
	}
	if err != nil {
		panic(err)
	}
	return img
}

var native, foreign = oci.HostPlatform().Architecture, map[string]string{"amd64": "arm64", "arm64": "amd64"}[oci.HostPlatform().Architecture]

func busybox() ([]entry, error) {
	program, err := os.ReadFile("/bin/busybox")
	applets, failure := exec.Command("/bin/busybox", "--list").Output()
	entries := []entry{
		folder("bin", 0o755), folder("etc", 0o755), folder("root", 0o700), folder("tmp", 0o1777), folder("home", 0o755), folder("home/app", 0o755),
		folder("dev", 0o755), folder("proc", 0o555), folder("sys", 0o555),
		regular("bin/busybox", string(program), 0o755),
		regular("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:1001::/home/app:/bin/sh\n", 0o644),
		regular("etc/group", "root:x:0:\napp:x:1001:\nstaff:x:50:app\n", 0o644),
	}
	entries[5].Uid, entries[5].Gid = 1000, 1001
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			entries = append(entries, symlink("bin/"+applet, "busybox"))
		}
	}
	return entries, errors.Join(err, failure)
}

func startWorld() (*server, error) {
	s := newServer(true)
	entries, err := busybox()
	if err != nil {
		return nil, fmt.Errorf("read Debian's busybox-static: %w", err)
	}
	config := v1.Config{Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"}, Cmd: []string{"sh"}}
	if err := crane.Push(imageOf(native, config, entries...), s.address+"/busybox:1"); err != nil {
		return nil, err
	}
	config.OnBuild, config.Labels = []string{"COPY a.txt /triggered/", "RUN echo ran > /triggered/run"}, map[string]string{"inherited": "yes"}
	if err := crane.Push(imageOf(native, config, entries...), s.address+"/onbuild:1"); err != nil {
		return nil, err
	}
	config.OnBuild = []string{"COPY --from=build /tool /tool"}
	if err := crane.Push(imageOf(native, config, entries...), s.address+"/onbuild-from:1"); err != nil {
		return nil, err
	}
	work := filepath.Join(scratch, "work")
	script := exec.Command("sh", "-ec", `mkdir -p "$0/sub" && cd "$0" && git init -q -b main && echo one > file && echo deep > sub/deep && printf '#!/bin/sh\n' > tool &&
		chmod 755 tool && ln -s file link && git add . && commit() { git -c user.name=test -c user.email=test@example.invalid commit -qam "$1"; } && commit one &&
		git tag v1 && echo two > file && commit two && git clone -q --bare . ../repo.git`, work)
	if out, err := script.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("make a git repository: %w: %s", err, out)
	}
	return s, nil
}
