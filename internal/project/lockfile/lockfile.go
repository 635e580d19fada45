// Package lockfile reads and writes layerproof.lock, which ties the outside images of a project to digests.
package lockfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// File is the lock file's name. It stands beside the project file.
const File = "layerproof.lock"

// version is that of the lock file's format.
const version = 1

// Lock is a lock file.
type Lock struct {
	Images map[string]yamlfile.Located[Entry] `yaml:"images,required"`
}

// Entry is the pin of one reference.
type Entry struct {
	// Index is the digest that the reference had: that of an index or, for an image without one, of its manifest.
	Index Digest `yaml:"index,required"`
	// Platforms has the digest of the manifest for each platform.
	Platforms map[string]Digest `yaml:"platforms,required"`
}

func (e Entry) has(d Digest) bool {
	return e.Index == d || slices.Contains(slices.Collect(maps.Values(e.Platforms)), d)
}

// Digest is a digest that is well formed.
type Digest string

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Digest) UnmarshalText(text []byte) error {
	if _, err := digest.Parse(string(text)); err != nil {
		return fmt.Errorf("%q is not a digest; restore the lock file, or remove it and run `layerproof pin`", text)
	}
	*d = Digest(text)
	return nil
}

// Read gives nil, and no error, if there is no lock file. A nil Lock pins nothing.
func Read(path string) (*Lock, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	document, err := yamlfile.Read(path, File)
	if document == nil {
		return nil, err
	}

	d := &yamlfile.Decoder{File: File, Problems: problem.Of(err)}
	written := &Lock{}
	d.Document(document, version, written)

	lock := written.normalized(d)
	if len(d.Problems) > 0 {
		return nil, d.Problems
	}
	return lock, nil
}

// normalized respells the references and platforms, so that a pin that someone spelt another way is not passed over.
func (l *Lock) normalized(d *yamlfile.Decoder) *Lock {
	lock := &Lock{Images: map[string]yamlfile.Located[Entry]{}}
	for _, written := range l.Refs() {
		entry := l.Images[written]
		ref := Normalize(written)

		if _, err := reference.ParseNormalizedNamed(written); err != nil {
			d.Errorf(entry.Line, "%q is not a reference: %v", written, err)
		} else if _, twice := lock.Get(ref); twice {
			d.Errorf(entry.Line, "%s is pinned twice; keep one", ref)
		}

		entry.Value.Platforms = normalizedPlatforms(d, entry)
		lock.Images[ref] = entry
	}
	return lock
}

func normalizedPlatforms(d *yamlfile.Decoder, entry yamlfile.Located[Entry]) map[string]Digest {
	digests := map[string]Digest{}
	for _, name := range slices.Sorted(maps.Keys(entry.Value.Platforms)) {
		platform, err := parseListed(name)
		if err != nil {
			d.Errorf(entry.Line, "%v", err)
		}
		digests[oci.FormatPlatform(platform)] = entry.Value.Platforms[name]
	}
	return digests
}

// parseListed reads a platform of a lock file. Those come from an index, which may list variants that we do not know.
func parseListed(name string) (ocispec.Platform, error) {
	parts := strings.Split(name, "/")
	if len(parts) != 3 {
		return oci.ParsePlatform(name)
	}

	platform, err := oci.ParsePlatform(parts[0] + "/" + parts[1])
	platform.Variant = strings.ToLower(parts[2])
	return platform, err
}

// Refs lists the pinned references in order.
func (l *Lock) Refs() []string {
	if l == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(l.Images))
}

// Get finds a reference's entry.
func (l *Lock) Get(ref string) (Entry, bool) {
	if l == nil {
		return Entry{}, false
	}
	e, ok := l.Images[ref]
	return e.Value, ok
}

// Governing finds the entry that decides a reference. One with a digest that has no entry of its own answers to that
// of its repository and tag, so that a digest cannot slip past the lock by being written into the Dockerfile.
func (l *Lock) Governing(ref string) (string, bool) {
	if _, ok := l.Get(ref); ok {
		return ref, true
	}

	repository, tag, pinned := Split(ref)
	if pinned == "" {
		return "", false
	}

	// The entry that has the digest is the one meant. Failing that, the first that fits the name will refuse it.
	first := ""
	for _, key := range l.Refs() {
		keyRepository, keyTag, _ := Split(key)
		tagsAgree := keyTag == tag || keyTag == "" || tag == ""
		if keyRepository != repository || !tagsAgree {
			continue
		}

		if l.Images[key].Value.has(pinned) {
			return key, true
		}
		first = cmp.Or(first, key)
	}
	return first, first != ""
}

// Set pins a reference.
func (l *Lock) Set(ref string, e Entry) {
	if l.Images == nil {
		l.Images = map[string]yamlfile.Located[Entry]{}
	}
	l.Images[ref] = yamlfile.Located[Entry]{Value: e}
}

// Text gives the lock file: sorted, with a digest on each line, so that a change is easy to review.
func (l *Lock) Text() []byte {
	var out strings.Builder
	fmt.Fprintf(&out, "# Written by `layerproof pin`. Move a pin with `layerproof pin --update REF`.\nversion: %d\nimages:", version)
	if len(l.Images) == 0 {
		out.WriteString(" {}")
	}

	for _, ref := range l.Refs() {
		e := l.Images[ref].Value
		fmt.Fprintf(&out, "\n  %q:\n    index: %s\n    platforms:", ref, e.Index)
		if len(e.Platforms) == 0 {
			out.WriteString(" {}")
		}
		for _, platform := range slices.Sorted(maps.Keys(e.Platforms)) {
			fmt.Fprintf(&out, "\n      %s: %s", platform, e.Platforms[platform])
		}
	}
	return []byte(out.String() + "\n")
}
