// Package scaffold drafts a project file and a contract for a newcomer to edit.
package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/project"
)

type found struct {
	name, dockerfile, context string
	uses                      []string
}

var (
	dockerfileName = regexp.MustCompile(`^(?:(.+)\.)?(?:[Dd]ocker|Container)file(?:[.-](.+))?$`)
	notDockerfile  = regexp.MustCompile(`\.(?:dockerignore|md|txt|go|py|js|ts|json|ya?ml|bak|orig|swp|tmpl|j2)$|~$`)
	skipped        = []string{"node_modules", "vendor", "testdata", "venv"}
	notInName      = regexp.MustCompile(`[^a-z0-9]+`)
)

// Project drafts the project file for the Dockerfiles beneath dir.
func Project(ctx context.Context, dir string) ([]byte, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	var images []*found
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		switch m := dockerfileName.FindStringSubmatch(path.Base(name)); {
		case err != nil:
			return err
		case d.IsDir() && name != "." && (strings.HasPrefix(d.Name(), ".") || slices.Contains(skipped, d.Name())):
			return fs.SkipDir
		case !d.IsDir() && m != nil && !notDockerfile.MatchString(name):
			images = append(images, examine(ctx, dir, name, cmp.Or(m[1], m[2], filepath.Base(filepath.Join(dir, path.Dir(name))))))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if images == nil {
		return nil, fmt.Errorf("there is no Dockerfile beneath %s; run init in the folder that has them", dir)
	}
	settleNames(images)
	var out strings.Builder
	out.WriteString("version: 1\nimages:\n")
	for _, img := range images {
		fmt.Fprintf(&out, "  %s:\n    dockerfile: %s\n", scalar(img.name), scalar(img.dockerfile))
		if img.context != "." {
			fmt.Fprintf(&out, "    context: %s\n", scalar(img.context))
		}
		contract := path.Join(path.Dir(img.dockerfile), "contract.yaml")
		if _, err := os.Stat(filepath.Join(dir, contract)); err != nil {
			out.WriteString("    # contract: " + scalar(contract) + "\n")
		} else {
			out.WriteString("    contract: " + scalar(contract) + "\n")
		}
	}
	if links := links(images); len(links) > 0 {
		out.WriteString("# These references look like images of this project, so they are built here and not pulled.\nreplace:\n")
		for _, ref := range slices.Sorted(maps.Keys(links)) {
			fmt.Fprintf(&out, "  %s: %s\n", scalar(ref), scalar(links[ref]))
		}
	}
	return []byte(out.String()), nil
}

// examine takes for the context the nearest folder, from the Dockerfile's upwards, that has all that it copies. A
// Dockerfile with a mistake is listed all the same, and `plan` then explains it.
func examine(ctx context.Context, dir, dockerfile, name string) *found {
	img := &found{name: name, dockerfile: dockerfile, context: path.Dir(dockerfile)}
	text, err := limits.ReadFile(filepath.Join(dir, dockerfile))
	if err != nil {
		return img
	}
	in := plan.Input{Dockerfile: text, Platform: oci.HostPlatform(), BuildPlatform: oci.HostPlatform()}
	outline, _ := plan.Survey(ctx, in)
	for _, use := range outline.Uses {
		img.uses = append(img.uses, use.Ref)
	}
	anyBase := func(_ context.Context, _ string, platform ocispec.Platform) (*plan.Base, error) {
		base := &plan.Base{}
		base.Config.Platform = platform
		return base, nil
	}
	for folder := img.context; ; folder = path.Dir(folder) {
		if in.Context, err = plan.OpenFolder(filepath.Join(dir, folder), nil, filepath.Join(dir, dockerfile+".dockerignore")); err == nil {
			if _, err := plan.Build(ctx, in, anyBase); err == nil {
				img.context = folder
				return img
			}
		}
		if folder == "." {
			return img
		}
	}
}

// settleNames makes each name valid and distinct, and keeps it from capturing its own FROM, as `node` would FROM node.
func settleNames(images []*found) {
	clean := func(name string) string {
		return strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	}
	taken := map[string]bool{}
	for _, img := range images {
		stem := clean(img.name)
		if !project.ValidName(stem) || slices.Contains(img.uses, stem+":latest") {
			stem = clean(fmt.Sprintf("%.60s-app", stem))
		}
		img.name = stem
		for n := 2; taken[img.name]; n++ {
			img.name = fmt.Sprintf("%s-%d", stem, n)
		}
		taken[img.name] = true
	}
}

// links guesses which references mean images of the project: those whose repository ends in an image's name. An
// official image such as node:24 never does, whatever the folders are called.
func links(images []*found) map[string]string {
	all := map[string]string{}
	for _, img := range images {
		for _, ref := range img.uses {
			repository, _, _ := strings.Cut(path.Base(ref), ":")
			for _, other := range images {
				exact := repository == other.name && strings.Contains(ref, "/")
				if other != img && !slices.Contains(other.uses, ref) && !strings.Contains(ref, "@") && (exact || all[ref] == "" && strings.HasSuffix(repository, "-"+other.name)) {
					all[ref] = other.name
				}
			}
		}
	}
	return all
}

var plain = regexp.MustCompile(`^[A-Za-z/][\w./-]*$`)

// scalar quotes a text unless YAML is sure to read it as it is.
func scalar(text string) string {
	if plain.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}
