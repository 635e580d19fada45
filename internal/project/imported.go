package project

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project/buildfile"
	"github.com/layerproof/layerproof/internal/project/lockfile"
)

// Imported is what only a Compose or bake file can say of an image.
type Imported struct {
	// File defines the image. It is empty for one that the project file defines.
	File string
	// Name is that of the service or target.
	Name string
	// Inline is the text of a Dockerfile that is written in File. The image's Dockerfile is then only a name for messages.
	Inline string
	// Contexts are the named contexts, by the reference that each stands in for.
	Contexts map[string]NamedContext

	// Tags serve as those of --tag, unless that is given or the image has `publish`.
	Tags []Tag
	// LocalTag is the name by which Compose looks for the image, where it makes one up. It is never published.
	LocalTag string

	Annotations map[string]string
	// SSH has the sockets or key files for each id. None stands for the user's agent.
	SSH map[string][]string
	// Network is that of RUN steps: "host", "none", or "" for the usual one.
	Network string
}

// NamedContext is what a name stands for in one image's Dockerfile. It has one of its fields, and absolute paths.
type NamedContext struct {
	Image  string // of the project
	Ref    string // in a registry
	Layout string // an OCI folder, as PATH or PATH:TAG
	Folder string
}

// IsImported reports whether a Compose or bake file defines the image.
func (img *Image) IsImported() bool { return img.Imported.File != "" }

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// NameFor makes an image's name of any text. A name that is valid, but for its letter case, stays.
func NameFor(text string) string {
	name := strings.ToLower(text)
	if ValidName(name) {
		return name
	}

	const longest = 90 // leaves room for the ending below
	name = notInName.ReplaceAllString(name, "-")
	name = strings.Trim(name[:min(len(name), longest)], "-")
	if ValidName(name) {
		return name
	}
	return strings.TrimPrefix(name+"-app", "-")
}

// importer makes images of the builds of one entry of `import`.
type importer struct {
	loader   Loader
	project  *Project
	entry    Import
	relative func(path string) string
}

func (i importer) imageName(build string) string {
	if i.entry.Prefix == "" {
		return NameFor(build)
	}
	return NameFor(i.entry.Prefix + "-" + NameFor(build))
}

// image gives the image of a build. If the project file has an entry for it, that entry's keys outrank the build's.
func (i importer) image(b buildfile.Build) (*Image, error) {
	name := i.imageName(b.Name)
	img := i.project.Image(name)
	if img == nil || img.IsImported() {
		img = &Image{Name: name, Line: i.entry.line}
	}

	img.Imported = Imported{File: b.File, Name: b.Name, LocalTag: b.LocalTag, Annotations: b.Annotations, SSH: b.SSH, Network: b.Network}
	img.Target = cmp.Or(img.Target, b.Target)
	img.Args = overlay(b.Args, img.Args)
	img.Labels = overlay(b.Labels, img.Labels)

	secrets := map[string]Secret{}
	for id, s := range b.Secrets {
		secrets[id] = Secret{File: s.File, Env: s.Env, Value: s.Value}
	}
	img.Secrets = overlay(secrets, img.Secrets)

	var mistakes problem.List
	mistakes.Add(i.importPaths(img, b))
	mistakes.Add(i.importContexts(img, b))
	mistakes.Add(importPlatforms(img, b))
	mistakes.Add(importTags(img, b))
	return img, mistakes.Err()
}

func overlay[V any](below, above map[string]V) map[string]V {
	merged := map[string]V{}
	maps.Copy(merged, below)
	maps.Copy(merged, above)
	return merged
}

// importPaths leaves the image without a Dockerfile if a path is wrong, so that no later stage reports it again.
func (i importer) importPaths(img *Image, b buildfile.Build) error {
	if img.Context.Line == 0 && b.Context != "" {
		if err := i.loader.statKind(b.Context, true); err != nil {
			return b.Errorf("the context %q %v", i.relative(b.Context), err)
		}
		img.Context.Value = i.relative(b.Context)
	}

	switch {
	case img.Dockerfile.Line != 0:
		// The project file names its own.
	case b.Inline != "":
		img.Imported.Inline = b.Inline
		img.Dockerfile.Value = b.File + "#" + b.Name
	case b.Dockerfile != "":
		if err := i.loader.statKind(b.Dockerfile, false); err != nil {
			return b.Errorf("the Dockerfile %q %v", i.relative(b.Dockerfile), err)
		}
		img.Dockerfile.Value = i.relative(b.Dockerfile)
	}
	return nil
}

func (i importer) importContexts(img *Image, b buildfile.Build) error {
	var mistakes problem.List
	img.Imported.Contexts = map[string]NamedContext{}

	for _, name := range slices.Sorted(maps.Keys(b.Contexts)) {
		given := b.Contexts[name]
		context := NamedContext{Layout: given.Layout, Folder: given.Folder}

		switch {
		case given.Build != "":
			context.Image = i.imageName(given.Build)
		case given.Folder != "":
			if err := i.loader.statKind(given.Folder, true); err != nil {
				mistakes.Add(b.Errorf("the context %s, %q, %v", name, i.relative(given.Folder), err))
			}
		case given.Layout != "":
			if path, _, _ := oci.SplitLocal(given.Layout); !i.loader.InDagger && !oci.IsLayout(path) {
				mistakes.Add(b.Errorf("the context %s, %q, is no OCI folder; write it as oci-layout://FOLDER or oci-layout://FOLDER:TAG", name, i.relative(given.Layout)))
			}
		default:
			if _, err := reference.ParseNormalizedNamed(given.Ref); err != nil {
				mistakes.Add(b.Errorf("the context %s, %q, is not the reference of an image: %v", name, given.Ref, err))
			}
			context.Ref = lockfile.Normalize(given.Ref)
		}
		img.Imported.Contexts[lockfile.Normalize(name)] = context
	}
	return mistakes.Err()
}

func importPlatforms(img *Image, b buildfile.Build) error {
	if img.Platforms != nil {
		return nil
	}

	for _, text := range b.Platforms {
		platform := Platform{oci.HostPlatform()}
		if text != "local" {
			if err := platform.UnmarshalText([]byte(text)); err != nil {
				return b.Errorf("%v, or give the image `platforms` in the project file", err)
			}
		}

		isSame := func(other Platform) bool { return oci.SamePlatform(other.Platform, platform.Platform) }
		if !slices.ContainsFunc(img.Platforms, isSame) {
			img.Platforms = append(img.Platforms, platform)
		}
	}
	return nil
}

func importTags(img *Image, b buildfile.Build) error {
	for _, text := range b.Tags {
		var tag Tag
		if err := tag.UnmarshalText([]byte(text)); err != nil {
			return b.Errorf("%v", err)
		}
		if !slices.Contains(img.Imported.Tags, tag) {
			img.Imported.Tags = append(img.Imported.Tags, tag)
		}
	}
	return nil
}
