// Package pipeline does what the layerproof command does: it builds a project's images, checks their contracts, and
// measures, compares and publishes them. Results are the documents of package report.
//
// An IMAGE is a registry reference, an OCI folder or archive, a `docker save` archive, or "-" for an archive on standard
// input. PATH:TAG picks one of several images at a path.
package pipeline

import (
	"context"
	"io"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/report"
)

// CompareOptions are the options of Compare. Those in Options hold for both sides.
type CompareOptions struct {
	Options
	A, B Side
	// Mode is cold, which is the default, warm or edit. Edit names the file that changes, relative to the project file.
	Mode, Edit string
	// Runs is the number of timed builds of each side. The default is 6.
	Runs int
	// MaxSizeIncrease limits the growth of the download, as in "5%" or "10MB".
	MaxSizeIncrease string
	// MaxTimeIncrease limits a significant growth of the total time, as in "10%" or "30s".
	MaxTimeIncrease string
}

// SizeOptions are the options of Size.
type SizeOptions struct {
	Options
	// Files lists every layer's entries too.
	Files bool
}

// DiffOptions are the options of Diff.
type DiffOptions struct {
	Options
	// Times and Layers make file times, and the split into layers, count as differences.
	Times, Layers bool
	// Ignore lists globs whose paths do not count, with all that is beneath them.
	Ignore []string
}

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
	// Compression is gzip, which is the default, or zstd.
	Compression string
	// CABundle is a file of certificates for RUN steps to trust, or "none". The default is the file that
	// SSL_CERT_FILE or NODE_EXTRA_CA_CERTS names, if any.
	CABundle string

	// BuildKit is the daemon's address. The default is BUILDKIT_HOST, and without that a private daemon.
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
}

// PinOptions are the options of Pin.
type PinOptions struct {
	Options
	// Update moves the pins that Refs lists, or all if it lists none, to what their tags mean today.
	Update bool
	Refs   []string
	// Check only says whether the lock file matches the Dockerfiles.
	Check bool
}

// PruneOptions are the options of Prune.
type PruneOptions struct {
	Options
	// Base is an IMAGE whose layers are kept byte for byte, so that they stay shared.
	Base string
}

// PublishOptions are the options of Publish.
type PublishOptions struct {
	Options
	// Attach lists files, such as an SBOM, to attach as [NAME=]FILE. One without a name goes with every image.
	Attach []string
	// From lists output folders of earlier runs. Their platforms are joined and published, and nothing is built.
	From []string
	// RequireContract refuses to publish anything if an image that would be pushed has no contract.
	RequireContract bool
}

// Side is one of the two things compared.
type Side struct {
	// Source is a folder, a project file or a git revision. The default is the project as it stands.
	Source string
	// Name is what reports call the side. The default is its source.
	Name string
	// BuildArgs and NoCaches are added to those in Options.
	BuildArgs []string
	NoCaches  bool
}

// Check evaluates a contract, or a container-structure-test file, on an IMAGE. Only probes need an engine. As with
// Run, mistakes are in the report.
func Check(ctx context.Context, ref, contract string, opts Options) (*report.Run, error) {
	return build.Check(ctx, ref, contract, build.Options(opts))
}

// Compare builds two sides repeatedly under matched conditions, and compares their sizes and times. If it is cut short,
// its result has the samples that were finished, and says so.
func Compare(ctx context.Context, opts CompareOptions) (*report.Comparison, error) {
	return build.Compare(ctx, build.CompareOptions{
		Options:         build.Options(opts.Options),
		A:               build.Side(opts.A),
		B:               build.Side(opts.B),
		Mode:            opts.Mode,
		Edit:            opts.Edit,
		Runs:            opts.Runs,
		MaxSizeIncrease: opts.MaxSizeIncrease,
		MaxTimeIncrease: opts.MaxTimeIncrease,
	})
}

// Init writes a project file for the Dockerfiles beneath its folder, and gives its path. It never overwrites a file.
func Init(ctx context.Context, opts Options) (string, error) {
	return build.Init(ctx, build.Options(opts))
}

// DraftContract writes a short contract that an IMAGE meets today. It never overwrites a file.
func DraftContract(ctx context.Context, ref, file string, opts Options) error {
	return build.DraftContract(ctx, ref, file, build.Options(opts))
}

// Size says where an IMAGE's bytes are. It needs no engine.
func Size(ctx context.Context, ref string, opts SizeOptions) (*report.Size, error) {
	return build.Size(ctx, ref, build.SizeOptions{
		Options: build.Options(opts.Options),
		Files:   opts.Files,
	})
}

// Diff says what differs between two IMAGEs. It needs no engine.
func Diff(ctx context.Context, a, b string, opts DiffOptions) (*report.Diff, error) {
	return build.Diff(ctx, a, b, build.DiffOptions{
		Options: build.Options(opts.Options),
		Times:   opts.Times,
		Layers:  opts.Layers,
		Ignore:  opts.Ignore,
	})
}

// SaveMounts writes what the project's cache mounts hold into a folder, and gives the bytes. It removes the mounts that
// an earlier save left there and the project no longer has.
func SaveMounts(ctx context.Context, dir string, opts Options) (int64, error) {
	return build.SaveMounts(ctx, dir, build.Options(opts))
}

// RestoreMounts fills the project's cache mounts from a folder that SaveMounts wrote, and gives the bytes that it read.
// A folder that is missing or damaged costs only time, as on a CI job's first run.
func RestoreMounts(ctx context.Context, dir string, opts Options) (int64, error) {
	return build.RestoreMounts(ctx, dir, build.Options(opts))
}

// DiscardMounts empties the project's cache mounts, and gives the bytes that they held.
func DiscardMounts(ctx context.Context, opts Options) (int64, error) {
	return build.DiscardMounts(ctx, build.Options(opts))
}

// ClearCache empties Layerproof's own cache and that of its private daemon, and gives the bytes of the former.
func ClearCache(ctx context.Context, opts Options) (int64, error) {
	return build.ClearCache(ctx, build.Options(opts))
}

// Pin writes the lock file beside the project file. It leaves a pin where it is unless asked to move it.
func Pin(ctx context.Context, opts PinOptions) (*report.Pins, error) {
	return build.Pin(ctx, build.PinOptions{
		Options: build.Options(opts.Options),
		Update:  opts.Update,
		Refs:    opts.Refs,
		Check:   opts.Check,
	})
}

// Plan says what Run would build, and builds nothing.
func Plan(ctx context.Context, opts Options) (*report.Plan, error) {
	return build.Plan(ctx, build.Options(opts))
}

// Prune writes an IMAGE again without its hidden bytes, into the output folder. It needs no engine.
func Prune(ctx context.Context, ref string, opts PruneOptions) (*report.Prune, error) {
	return build.Prune(ctx, ref, build.PruneOptions{
		Options: build.Options(opts.Options),
		Base:    opts.Base,
	})
}

// Publish is Run, and then pushes the checked bytes if every image passed. No tag moves until all else is in place.
func Publish(ctx context.Context, opts PublishOptions) (*report.Run, error) {
	return build.Publish(ctx, build.PublishOptions{
		Options:         build.Options(opts.Options),
		Attach:          opts.Attach,
		From:            opts.From,
		RequireContract: opts.RequireContract,
	})
}

// Repro builds the project twice from cold, and says whether the digests agree and, if not, why. It uses
// SOURCE_DATE_EPOCH, or else a fixed time.
func Repro(ctx context.Context, opts Options) (*report.Repro, error) {
	return build.Repro(ctx, build.Options(opts))
}

// Run builds the project's images, checks their contracts and fills the output folder. A mistake in the project, a
// failed build and a broken contract are all in the report. The error is for a run that has no report to give.
func Run(ctx context.Context, opts Options) (*report.Run, error) {
	return build.Run(ctx, build.Options(opts))
}
