// Package scaffold drafts a project file and a contract for a newcomer to edit.
package scaffold

import (
	"bytes"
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
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/plan"
)

// draftImage is an image of the project file that is being drafted. Its paths are relative to that file.
type draftImage struct {
	name, dockerfile, context string
	// uses are the references that its Dockerfile names.
	uses []string
}

// Project drafts the project file for the Dockerfiles beneath dir.
func Project(ctx context.Context, dir string) ([]byte, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}

	images, err := findImages(dir)
	if err != nil {
		return nil, err
	}
	if len(images) == 0 {
		return nil, fmt.Errorf("there is no Dockerfile beneath %s; run init in the folder that has them", dir)
	}

	for _, img := range images {
		img.examine(ctx, dir)
	}
	settleNames(images)
	return projectText(dir, images), nil
}

var (
	// dockerfileName has the "web" of web.Dockerfile or of Dockerfile.web as its first or second group.
	dockerfileName = regexp.MustCompile(`^(?:(.+)\.)?(?:[Dd]ocker|Container)file(?:[.-](.+))?$`)
	notDockerfile  = regexp.MustCompile(`\.(?:dockerignore|md|txt|go|py|js|ts|json|ya?ml|bak|orig|swp|tmpl|j2)$|~$`)
	skippedFolders = []string{"node_modules", "vendor", "testdata", "venv"}
)

// findImages gives an image for each Dockerfile, named after the file or else after its folder.
func findImages(dir string) ([]*draftImage, error) {
	var images []*draftImage
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			if strings.HasPrefix(entry.Name(), ".") || slices.Contains(skippedFolders, entry.Name()) {
				return fs.SkipDir
			}
			return nil
		}

		match := dockerfileName.FindStringSubmatch(entry.Name())
		if match == nil || notDockerfile.MatchString(name) {
			return nil
		}

		folder := filepath.Base(filepath.Join(dir, path.Dir(name)))
		images = append(images, &draftImage{name: cmp.Or(match[1], match[2], folder), dockerfile: name, context: path.Dir(name)})
		return nil
	})
	return images, err
}

// examine finds what the image uses, and takes for its context the nearest folder, from the Dockerfile's upwards, that
// has all that it copies. A Dockerfile with a mistake is listed all the same, and `plan` then explains it.
func (img *draftImage) examine(ctx context.Context, dir string) {
	dockerfile := filepath.Join(dir, img.dockerfile)
	text, err := limits.ReadFile(dockerfile)
	if err != nil {
		return
	}

	in := plan.Input{Dockerfile: text, Platform: oci.HostPlatform(), BuildPlatform: oci.HostPlatform()}
	outline, _ := plan.Survey(ctx, in)
	for _, use := range outline.Uses {
		img.uses = append(img.uses, use.Ref)
	}

	for folder := img.context; ; folder = path.Dir(folder) {
		if canPlan(ctx, in, filepath.Join(dir, folder), dockerfile+".dockerignore") {
			img.context = folder
			return
		}
		if folder == "." {
			return
		}
	}
}

// canPlan reports whether the Dockerfile can be planned with a folder as its context. No base is fetched.
func canPlan(ctx context.Context, in plan.Input, dir, ignoreFile string) bool {
	folder, err := plan.OpenFolder(dir, nil, ignoreFile)
	if err != nil {
		return false
	}

	in.Context = folder
	_, err = plan.Build(ctx, in, emptyBase)
	return err == nil
}

func emptyBase(_ context.Context, _ string, platform ocispec.Platform) (*plan.Base, error) {
	base := &plan.Base{}
	base.Config.Platform = platform
	return base, nil
}

func projectText(dir string, images []*draftImage) []byte {
	var out bytes.Buffer
	out.WriteString("version: 1\nimages:\n")
	for _, img := range images {
		fmt.Fprintf(&out, "  %s:\n    dockerfile: %s\n", scalar(img.name), scalar(img.dockerfile))
		if img.context != "." {
			fmt.Fprintf(&out, "    context: %s\n", scalar(img.context))
		}

		contract := path.Join(path.Dir(img.dockerfile), "contract.yaml")
		if _, err := os.Stat(filepath.Join(dir, contract)); err != nil {
			fmt.Fprintf(&out, "    # contract: %s\n", scalar(contract))
		} else {
			fmt.Fprintf(&out, "    contract: %s\n", scalar(contract))
		}
	}

	replacements := guessReplacements(images)
	if len(replacements) > 0 {
		out.WriteString("# These references look like images of this project, so they are built here and not pulled.\nreplace:\n")
	}
	for _, ref := range slices.Sorted(maps.Keys(replacements)) {
		fmt.Fprintf(&out, "  %s: %s\n", scalar(ref), scalar(replacements[ref]))
	}
	return out.Bytes()
}
