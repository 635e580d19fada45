package publish

import (
	"errors"
	"fmt"
	"maps"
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
	results []*report.Image
	images  []*oci.Image
}

// top gives what the tags point at: an index, or the manifest itself if there is only one platform.
func (r *release) top() registry.Manifest {
	if len(r.images) == 1 {
		return registry.Manifest{Type: r.images[0].Descriptor.MediaType, Data: r.images[0].RawManifest}
	}
	return registry.Manifest{Type: ocispec.MediaTypeImageIndex, Data: oci.Index(r.images)}
}

// requireCheckedAnnotations refuses an index that lacks annotations which a contract saw on it. Each platform is checked
// by itself, as if the index had that platform's annotations, and the index gets only those that all have.
func (r *release) requireCheckedAnnotations() error {
	shared := oci.IndexAnnotations(r.images...)

	for i, img := range r.images {
		checks := r.results[i].Checks
		at := slices.IndexFunc(checks, func(c report.Check) bool { return c.Kind == "annotations" })
		if at < 0 {
			continue
		}

		for _, key := range slices.Sorted(maps.Keys(oci.IndexAnnotations(img))) {
			if _, ok := shared[key]; !ok {
				return problem.At(checks[at].File, checks[at].Line,
					"the platforms of %s differ in the annotation %s, so their index would not be the one that was checked; give them all the same",
					r.name, key)
			}
		}
	}
	return nil
}

// repositoriesOf gives each repository of some tagged references once.
func repositoriesOf(refs []string) []string {
	var repositories []string
	for _, ref := range refs {
		repository := ref[:strings.LastIndex(ref, ":")]
		if !slices.Contains(repositories, repository) {
			repositories = append(repositories, repository)
		}
	}
	return repositories
}

// releasesOf groups by name those of a run's images that have somewhere to go.
func releasesOf(result *report.Run, images []*oci.Image) ([]*release, error) {
	var releases []*release
	byName := map[string]*release{}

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
		r.results = append(r.results, &result.Images[i])
		r.images = append(r.images, images[i])

		for _, ref := range img.Publish {
			if !slices.Contains(r.refs, ref) {
				r.refs = append(r.refs, ref)
			}
		}
	}

	if releases == nil {
		return nil, errors.New("no image says where it is published; add `publish` to it in the project file, or give --tag")
	}
	return releases, nil
}

func requireOwnTags(releases []*release) error {
	owners := map[string]string{}
	for _, r := range releases {
		for _, ref := range r.refs {
			if owner, taken := owners[ref]; taken {
				return fmt.Errorf("both %s and %s would be published as %s; give each its own tag", owner, r.name, ref)
			}
			owners[ref] = r.name
		}
	}
	return nil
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
			warn(img, message)
		}
	}
}

// warnOfUnverifiedBases is for a run that signs. Its signature would also cover a base that anyone who can push put there.
func warnOfUnverifiedBases(result *report.Run) {
	for i := range result.Images {
		img := &result.Images[i]
		if img.Reuse != nil && img.Reuse.Pulled && !img.Reuse.Verified {
			message := img.Name + " was pulled with no signature required, and what is built on it is now signed; build with --verify-key or --verify-identity"
			warn(img, message)
		}
	}
}

// warn adds a warning once. The folder of a push that failed has those of that try.
func warn(img *report.Image, message string) {
	if warning := (report.Problem{Message: message}); !slices.Contains(img.Warnings, warning) {
		img.Warnings = append(img.Warnings, warning)
	}
}
