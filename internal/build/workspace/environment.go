package workspace

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/ondemand"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/report"
)

// Environment is all that a command takes from its surroundings. Each front door builds one: the command line and Go
// programs have that of their process, and the Dagger module makes one from its arguments.
type Environment struct {
	// Dir is the folder that relative paths start from. The default is the working folder. It does not apply to the
	// options that are handed on to BuildKit.
	Dir string
	// Now is the clock that dates a command, and gives its total time.
	Now func() time.Time

	// Engine builds the images. The default is the BuildKit that the options name.
	Engine engine.Engine
	// BuildKitHost is the address of a daemon, unless the options name one.
	BuildKitHost string
	// DaemonDir is the private daemon's folder. The default is within the cache.
	DaemonDir string
	// Docker is nil but on the command line, which alone links Docker's client library.
	Docker Docker

	// CacheDir is Layerproof's own cache, unless the options name one. The default is in the user's cache folder.
	CacheDir string
	// LastingCache keeps what is cached, where the cache folder ends with the command. It may be nil.
	LastingCache blobcache.Storage

	// Transport reaches registries, and Keychain has the credentials for them. The defaults are those of Docker.
	Transport http.RoundTripper
	Keychain  authn.Keychain
	// DockerDirs are the folders with Docker's daemon.json and certs.d.
	DockerDirs []string
	// Cosign is the path of that program. The default is to look on PATH.
	Cosign string
	// Checkout says where the project's files came from. The default is to ask git.
	Checkout *report.Checkout

	// Variable looks up an environment variable.
	Variable func(name string) (string, bool)
	// Variables lists them all, as NAME=VALUE, for imported Compose and bake files. If it is nil, those see none.
	Variables func() []string
	// Proxy gives a proxy variable for RUN steps, by its upper-case name.
	Proxy func(name string) string
	// CABundle is the file of certificates for RUN steps to trust, unless the options name one.
	CABundle string

	// Secrets has values by their id. They outrank the sources that the options and the project file name.
	Secrets map[string][]byte
	// SecretVariable looks up a variable that is named as the source of a secret.
	SecretVariable func(name string) (string, bool)
	// HasSSH is set if the engine comes with an SSH agent.
	HasSSH bool

	// InDagger is set in the Dagger module. There every file is a private copy, made for this one call, at a path that
	// means nothing to the user.
	InDagger bool
	// Source fetches the user's files where they are not all on the disk, and is otherwise nil. Ask it for a file before
	// you look at one that the project names.
	Source *ondemand.Source
	// Identify tells a project without a name from every other, where the path of its folder cannot. It is given that
	// folder and the files that define the project. It may be nil.
	Identify func(dir string, files []string) string
	// ProjectName gives the name for a new project in a folder, where the folder's own name will not do. It may be nil.
	ProjectName func(dir string) string
	// TraceChecks is called before an image is held to a contract, and what it gives is called with the verdicts. It may be nil.
	TraceChecks func(ctx context.Context, title string) (context.Context, func([]report.Check))
	// Reword changes the messages in a document of package report before it is stored. It may be nil.
	Reword func(document any)
}

// ProcessEnvironment gives the surroundings of this process.
func ProcessEnvironment() *Environment {
	return &Environment{
		Now:            time.Now,
		BuildKitHost:   os.Getenv("BUILDKIT_HOST"),
		CacheDir:       os.Getenv("LAYERPROOF_CACHE"),
		DockerDirs:     registry.DockerDirs(),
		Variable:       os.LookupEnv,
		Variables:      os.Environ,
		SecretVariable: os.LookupEnv,
		CABundle:       cmp.Or(os.Getenv("SSL_CERT_FILE"), os.Getenv("NODE_EXTRA_CA_CERTS")),
		Proxy: func(name string) string {
			return cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name)))
		},
	}
}

// Getenv gives an environment variable, or "" if it is not set.
func (e *Environment) Getenv(name string) string {
	value, _ := e.Variable(name)
	return value
}

// Path gives the path at which to open a file that the user named. The empty name stays empty.
func (e *Environment) Path(name string) string {
	if e.Dir == "" || name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(e.Dir, name)
}

// Exists reports whether a file that the user named is there.
func (e *Environment) Exists(name string) bool {
	_, err := os.Stat(e.Path(name))
	return err == nil
}

// ShortPath gives a path as messages show it. In Dagger that is without the folder, which the user has never seen.
func (e *Environment) ShortPath(path string) string {
	if e.InDagger && filepath.IsAbs(path) {
		return filepath.Base(path)
	}
	return path
}

// SplitLocal is oci.SplitLocal, for an IMAGE whose path may start from Dir.
func (e *Environment) SplitLocal(ref string) (path, tag string, local bool) {
	if e.Dir == "" || ref == "" || ref == "-" || filepath.IsAbs(ref) {
		return oci.SplitLocal(ref)
	}

	// With the folder in front, any reference looks like a path. So that is judged by the name as it was written.
	folder := e.Dir + "/"
	path, tag, _ = oci.SplitLocal(folder + ref)
	name := strings.TrimPrefix(path, folder)
	if name == ref {
		return path, "", e.Exists(ref) || oci.LooksLikePath(ref)
	}
	if oci.IsLayout(path) || oci.LooksLikePath(name) {
		return path, tag, true
	}
	return folder + ref, "", oci.LooksLikePath(ref)
}

// LocalPaths gives the paths of those IMAGEs that are on this machine.
func (e *Environment) LocalPaths(refs ...string) []string {
	var paths []string
	for _, ref := range refs {
		if path, _, local := e.SplitLocal(ref); local {
			paths = append(paths, path)
		}
	}
	return paths
}
