// Package pipeline does what the layerproof command does: it builds a project's images, checks their contracts, and
// measures, compares and publishes them. Results are the documents of package report.
//
// An IMAGE is a registry reference, an OCI folder or archive, a `docker save` archive, or "-" for an archive on standard
// input. PATH:TAG picks one of several images at a path.
package pipeline

import (
	"context"
	"io"

	"github.com/layerproof/layerproof/internal/build/workspace"
)

// Options are the command line's common flags, in the same syntax. The zero value builds the project in the current
// folder, and writes nothing.
type Options struct {
	// File is the project file or its folder.
	File string
	// Out is the output folder.
	Out string
	// Images names the images to work on, along with their bases. The default is all.
	Images []string
	// Platforms replaces those of the project file.
	Platforms []string

	Replace   []string // REF=IMAGE
	BuildArgs []string // [NAME:]KEY=VALUE
	Labels    []string // [NAME:]KEY=VALUE
	Tags      []string // [NAME=]REF
	Since     []string // [NAME=]IMAGE, the release that users already have
	Vars      []string // KEY=VALUE, for contracts
	Secrets   []string // id=ID,src=FILE or id=ID,env=VARIABLE

	// NoCaches turns Layerproof's cache mounts off.
	NoCaches bool
	// Locked makes an outside image that the lock file does not pin an error.
	Locked bool
	// Rebuild builds a base even if its published copy is current.
	Rebuild bool
	// KeepFailed writes a failed image as it stood before the step that failed.
	KeepFailed bool
	// Load has Run put the images that passed into Docker. Only the command line has a client for that.
	Load bool
	// Compression is gzip, which is the default, or zstd.
	Compression string
	// CABundle is a file of certificates for RUN steps to trust, or "none". The default is the file that
	// SSL_CERT_FILE or NODE_EXTRA_CA_CERTS names, if any.
	CABundle string
	// Baseline is the report.json of the run that each step's `why` compares with. The default is the project's last run
	// with this cache.
	Baseline string

	// Annotations go on each platform's manifest and on their index, as [NAME:]KEY=VALUE.
	Annotations []string
	// SourceAnnotations adds the OCI annotations `source` and `revision`, from git.
	SourceAnnotations bool

	// VerifyKey, or else VerifyIdentity with VerifyIssuer, says whose signature a published image must have, for it to be
	// reused as a base or promoted. They are in the syntax of cosign.
	VerifyKey, VerifyIdentity, VerifyIssuer string
	// NoTransparencyLog signs and verifies with a key alone.
	NoTransparencyLog bool

	// BuildKitConfig is a buildkitd.toml. Its mirrors and certificates apply to every registry that a command reaches.
	BuildKitConfig string
	// Engine forces a kind of daemon: remote, private or, on the command line, one in Docker. The default is the first
	// of those that there is.
	Engine string
	// BuildKit is a remote daemon's address. The default is BUILDKIT_HOST.
	BuildKit string
	// TLSDir holds the certificates for that daemon, as with buildctl.
	TLSDir string
	// Allow, SSH, CacheFrom and CacheTo are in the syntax of buildx.
	Allow, SSH, CacheFrom, CacheTo []string

	// CacheDir is Layerproof's own cache. The default is LAYERPROOF_CACHE, or else in the user's cache folder.
	CacheDir string
	// CacheLimit is the size to trim that cache to, such as "20GB". The default is LAYERPROOF_CACHE_LIMIT, or else 10GB.
	CacheLimit string

	// Progress receives what is under way. It may be nil.
	Progress io.Writer

	// Environment is for Layerproof's Dagger module, which brings an engine, secrets and credentials of its own. Leave it
	// nil, which stands for the surroundings of this process.
	Environment *workspace.Environment
}

func (o Options) environment() *workspace.Environment {
	if o.Environment == nil {
		return workspace.ProcessEnvironment()
	}
	return o.Environment
}

// withWorkspace runs a command's stages, and closes all that they opened.
func withWorkspace[T any](ctx context.Context, opts Options, stages func(*workspace.Workspace) (T, error)) (T, error) {
	opts.Environment = opts.environment()
	return workspace.Use(ctx, workspace.Options(opts), stages)
}
