// Package lockfile reads and writes layerproof.lock, which ties the outside images of a project to digests.
package lockfile

import (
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

const version = 1

// Lock is a lock file.
type Lock struct {
	Images map[string]yamlfile.Located[Entry] `yaml:"images,required"`
}

// Entry is the pin of one reference.
type Entry struct {
	// Index is the digest that the reference had: that of an index or, for an image without one, of its manifest.
	Index     Digest            `yaml:"index,required"`
	Platforms map[string]Digest `yaml:"platforms,required"`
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

// Read gives nil, and no error, if there is no lock file.
func Read(path string) (*Lock, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	n, err := yamlfile.Read(path, File)
	if n == nil {
		return nil, err
	}
	written, lock, d := &Lock{}, &Lock{Images: map[string]yamlfile.Located[Entry]{}}, yamlfile.Decoder{File: File, Problems: problem.Of(err)}
	d.Document(n, version, written)
	// A pin that someone spelt another way must not be passed over in silence.
	for _, ref := range written.Refs() {
		entry, platforms := written.Images[ref], map[string]Digest{}
		if _, err := reference.ParseNormalizedNamed(ref); err != nil {
			d.Errorf(entry.Line, "%q is not a reference: %v", ref, err)
		} else if _, twice := lock.Get(Normalize(ref)); twice {
			d.Errorf(entry.Line, "%s is pinned twice; keep one", Normalize(ref))
		}
		for _, name := range slices.Sorted(maps.Keys(entry.Value.Platforms)) {
			platform, err := parseListed(name)
			if err != nil {
				d.Errorf(entry.Line, "%v", err)
			}
			platforms[oci.FormatPlatform(platform)] = entry.Value.Platforms[name]
		}
		entry.Value.Platforms = platforms
		lock.Images[Normalize(ref)] = entry
	}
	if len(d.Problems) > 0 {
		return nil, d.Problems
	}
	return lock, nil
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
	var candidates []string
	for _, key := range l.Refs() {
		r, t, _ := Split(key)
		if r != repository || t != tag && tag != "" && t != "" {
			continue
		}
		if e := l.Images[key].Value; e.Index == pinned || slices.Contains(slices.Collect(maps.Values(e.Platforms)), pinned) {
			return key, true
		}
		candidates = append(candidates, key)
	}
	if len(candidates) == 0 {
		return "", false
	}
	return candidates[0], true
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

// Split takes "repository:tag@digest" apart. A part that the reference lacks is empty.
func Split(ref string) (repository, tag string, pinned Digest) {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ref, "", ""
	}
	if tagged, ok := named.(reference.Tagged); ok {
		tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		pinned = Digest(digested.Digest())
	}
	return reference.FamiliarName(named), tag, pinned
}

// Normalize gives the spelling under which a reference is pinned, replaced and reported.
func Normalize(ref string) string {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ref
	}
	return reference.FamiliarString(reference.TagNameOnly(named))
}
