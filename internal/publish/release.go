package publish

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/report"
)

// release is the platforms of one image, and where they go.
type release struct {
	name string
	refs []string
	// results and images have an entry for each platform.
	results []report.Image
	images  []*oci.Image
}

// top gives what the tags point at: an index, or the manifest itself if there is only one platform.
func (r *release) top() registry.Manifest {
	if len(r.images) == 1 {
		return registry.Manifest{Type: r.images[0].Descriptor.MediaType, Data: r.images[0].RawManifest}
	}
	return registry.Manifest{Type: ocispec.MediaTypeImageIndex, Data: oci.Index(r.images)}
}

// oneRefPerRepository gives the first of the release's references in each repository.
func (r *release) oneRefPerRepository() []string {
	var refs []string
	seen := map[string]bool{}
	for _, ref := range r.refs {
		repository := ref[:strings.LastIndex(ref, ":")]
		if !seen[repository] {
			seen[repository] = true
			refs = append(refs, ref)
		}
	}
	return refs
}

// releasesOf groups by name those of a run's images that have somewhere to go.
func releasesOf(result *report.Run, images []*oci.Image) ([]*release, error) {
	var releases []*release
	byName := map[string]*release{}
	byRef := map[string]*release{}

	for i, img := range result.Images {
		if len(img.Publish) == 0 {
			continue
		}

		r := byName[img.Name]
		if r == nil {
			r = &release{name: img.Name}
			byName[img.Name] = r
			releases = append(releases, r)
		}
		r.results = append(r.results, img)
		r.images = append(r.images, images[i])

		for _, ref := range img.Publish {
			owner := byRef[ref]
			if owner == nil {
				byRef[ref] = r
				r.refs = append(r.refs, ref)
			} else if owner != r {
				return nil, fmt.Errorf("both %s and %s would be published as %s; give each its own tag", owner.name, r.name, ref)
			}
		}
	}

	if releases == nil {
		return nil, errors.New("no image says where it is published; add `publish` to it in the project file, or give --tag")
	}
	return releases, nil
}

// requireCheckedPlatforms refuses to publish some of an image's platforms, if its contract passed on having them all.
func requireCheckedPlatforms(images []report.Image) error {
	built := map[string][]string{}
	for _, img := range images {
		built[img.Name] = append(built[img.Name], img.Platform)
	}

	for _, img := range images {
		at := slices.IndexFunc(img.Checks, func(c report.Check) bool { return c.Kind == contract.PlatformsKind })
		if at >= 0 && len(img.Publish) > 0 && build.IsProperSubset(built[img.Name], img.Platforms) {
			return problem.At(img.Checks[at].File, img.Checks[at].Line,
				"%s must have the platforms %s, and only %s would be published; build them all, or join the runs with `publish --from`",
				img.Name, strings.Join(img.Platforms, ", "), strings.Join(built[img.Name], ", "))
		}
	}
	return nil
}

// warnOfUnchecked marks each image that is about to be pushed although nothing was asked of it.
func warnOfUnchecked(result *report.Run) {
	for i := range result.Images {
		img := &result.Images[i]
		if img.Contract == "" && len(img.Publish) > 0 {
			message := img.Name + " has no contract, so it is published unchecked; give it one, and --require-contract to refuse such images"
			img.Warnings = append(img.Warnings, report.Problem{Message: message})
		}
	}
}
