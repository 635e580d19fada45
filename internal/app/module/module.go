// Package module is what the Dagger module decides about its arguments. It is here, and not in .dagger, so that it is
// compiled and tested without Dagger's generated bindings.
package module

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// Locate makes each REF=IMAGE whose IMAGE is in dir name it there.
func Locate(replace []string, dir string) []string {
	located := slices.Clone(replace)
	for i, text := range located {
		ref, value, _ := strings.Cut(text, "=")
		if dir != "" && isIn(dir, value) {
			located[i] = ref + "=" + filepath.Join(dir, value)
		}
	}
	return located
}

// LocateSince does so for each [NAME=]IMAGE.
func LocateSince(since []string, dir string) []string {
	located := Locate(since, dir)
	for i, text := range located {
		if isIn(dir, text) {
			located[i] = filepath.Join(dir, text)
		}
	}
	return located
}

// isIn reports whether a stand-in's value names something in dir.
func isIn(dir, value string) bool {
	if !filepath.IsLocal(value) {
		return false
	}

	path, _, _ := oci.SplitLocal(filepath.Join(dir, value))
	info, err := os.Stat(path)
	if err != nil {
		return false
	}

	// A plain name may be that of a project's image, which often has a folder of the same name.
	mayBeProjectImage := info.IsDir() && project.ValidName(value) && !oci.IsLayout(path)
	return !mayBeProjectImage
}

// BuildOne runs the project for one image on one platform. The empty name stands for a project's only image.
func BuildOne(ctx context.Context, name string, opts pipeline.Options) (*report.Run, report.Image, error) {
	// A project that cannot be read is left for the run to report.
	if spec, err := opts.Environment.LoadProject(ctx, opts.File); name == "" && err == nil {
		if len(spec.Images) > 1 {
			return nil, report.Image{}, fmt.Errorf("say which image with --name (%s)", problem.Hint("", spec.Names()))
		}
		name = spec.Names()[0]
	}
	if len(opts.Platforms) > 1 {
		return nil, report.Image{}, errors.New("a Container has one platform; give one --platform")
	}

	opts.Images = []string{name}
	result, err := pipeline.Run(ctx, opts)
	if err != nil {
		return nil, report.Image{}, err
	}
	return result, choosePlatform(result.Images, name), nil
}

// choosePlatform gives the named image for this machine's platform, or else for the first that it was built for.
func choosePlatform(images []report.Image, name string) report.Image {
	native := oci.FormatPlatform(oci.HostPlatform())

	var chosen report.Image
	for _, img := range images {
		if img.Name == name && (chosen.Name == "" || img.Platform == native) {
			chosen = img
		}
	}
	return chosen
}
