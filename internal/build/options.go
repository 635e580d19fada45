// Package build does the work of the commands in package pipeline.
package build

import (
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/problem"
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

func (o Options) platforms() ([]ocispec.Platform, error) {
	var all []ocispec.Platform
	for _, text := range o.Platforms {
		p, err := oci.ParsePlatform(text)
		if err != nil {
			return nil, fmt.Errorf("--platform: %w", err)
		}
		all = append(all, p)
	}
	return all, nil
}

// assignments are values by image and key. The empty image stands for all.
type assignments map[string]map[string]string

// parseAssignments reads [NAME:]KEY=VALUE. Like docker, it takes a lone KEY from the environment, if that has it.
func parseAssignments(flag string, given, names []string) (assignments, error) {
	all, known := assignments{}, map[string]bool{}
	for _, name := range names {
		known[name] = true
	}
	var problems problem.List
	for _, text := range given {
		key, value, hasValue := strings.Cut(text, "=")
		name := ""
		if before, after, scoped := strings.Cut(key, ":"); scoped {
			if name, key = before, after; !known[name] {
				problems.Add(fmt.Errorf("%s %s:%s: the project has no image %q (%s)", flag, name, key, name, problem.Hint(name, names)))
			}
		}
		if !hasValue {
			value, hasValue = os.LookupEnv(key)
		}
		if key == "" {
			problems.Add(fmt.Errorf("%s needs KEY=VALUE, and this one has no key", flag))
		}
		if all[name] == nil {
			all[name] = map[string]string{}
		}
		if hasValue {
			all[name][key] = value
		}
	}
	return all, problems.Err()
}

// over gives an image's values, which outrank those of the project file.
func (a assignments) over(name string, file map[string]string) map[string]string {
	return merge(file, a[""], a[name])
}

func merge(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}
