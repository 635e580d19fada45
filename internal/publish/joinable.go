package publish

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
)

// checkParts refuses to move a tag to an image that lacks a platform, or whose platforms are different programs. The
// folders' other images, in all, matter as the bases of those in parts.
func (p *Publisher) checkParts(parts, all []part) error {
	given, err := p.ws.Options.ParsePlatforms()
	if err != nil {
		return err
	}

	var problems problem.List
	var published []string
	for _, pt := range parts {
		if len(pt.result.Publish) == 0 {
			continue
		}
		published = append(published, pt.result.Name)

		if p.opts.RequireContract && pt.result.Contract == "" {
			problems.Add(errNoContract(pt.result.Name))
		}
		problems.Add(checkPlatforms(pt, partsOf(all, pt.result.Name), given))
	}

	for _, name := range withBases(all, published) {
		problems.Add(checkSameSources(partsOf(all, name)))
	}
	return problems.Err()
}

func partsOf(all []part, name string) []part {
	return slices.DeleteFunc(slices.Clone(all), func(pt part) bool { return pt.result.Name != name })
}

// withBases adds to some images those of the project that they are built on, however remotely.
func withBases(all []part, names []string) []string {
	var closure []string
	for len(names) > 0 {
		name := names[0]
		names = names[1:]
		if slices.Contains(closure, name) {
			continue
		}
		closure = append(closure, name)

		for _, pt := range partsOf(all, name) {
			for _, base := range pt.result.Bases {
				switch base.Source {
				case "project":
					names = append(names, strings.TrimSuffix(base.Ref, ":latest"))
				case "replace":
					names = append(names, base.ReplacedBy)
				}
			}
		}
	}
	return closure
}

// checkPlatforms requires every platform that the project asks of an image. As in a build, --platform outranks those.
func checkPlatforms(pt part, siblings []part, given []ocispec.Platform) error {
	wanted := pt.result.Platforms
	if given != nil {
		wanted = build.PlatformNames(given)
	}

	var missing []string
	for _, platform := range wanted {
		if !slices.ContainsFunc(siblings, func(s part) bool { return s.result.Platform == platform }) {
			missing = append(missing, platform)
		}
	}
	if missing == nil {
		return nil
	}
	return fmt.Errorf("no folder has %s for %s; add the folder of that run, or name the platforms that will do with --platform",
		pt.result.Name, strings.Join(missing, ", "))
}

// checkSameSources compares each two platforms of an image, since two may share a file that a third does not read.
func checkSameSources(parts []part) error {
	for i, a := range parts {
		for _, b := range parts[i+1:] {
			if a.dir == b.dir || a.result.Sources == nil || b.result.Sources == nil {
				continue
			}

			if names := differingSources(a.result.Sources, b.result.Sources); names != nil {
				return fmt.Errorf("%s and %s have %s from different sources: %s; build every platform from one commit, with the same arguments",
					a.label, b.label, a.result.Name, phrase.Shorten(strings.Join(names, ", "), 500))
			}
		}
	}
	return nil
}

// differingSources leaves out a file that only one side read, which is how a build picks its platform's own.
func differingSources(a, b map[string]string) []string {
	either := maps.Clone(a)
	maps.Copy(either, b)

	var names []string
	for name := range either {
		readByOne := strings.HasPrefix(name, plan.FilePrefix) && (a[name] == "" || b[name] == "")
		if !readByOne && (a[name] != b[name] || a[name] == build.ChangedDuringBuild) {
			names = append(names, name)
		}
	}

	slices.Sort(names)
	return names
}
