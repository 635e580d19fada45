package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/pin"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/registry"
	"github.com/layerproof/layerproof/report"
)

// publishFolders joins the output of runs on several machines.
func (w *workspace) publishFolders(ctx context.Context, dirs []string, attachments map[string][]registry.Artifact) (*report.Run, error) {
	result := &report.Run{Version: report.Version, Started: w.started.UTC(), Passed: true, Images: []report.Image{}}
	var images []*oci.Image
	var names []string
	for _, dir := range dirs {
		run, err := readReport(dir)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.shorten(dir), err)
		}
		result.Project, result.Engine = run.Project, run.Engine
		for _, img := range run.Images {
			if len(w.opts.Images) > 0 && !slices.Contains(w.opts.Images, img.Name) {
				continue
			}
			checked, err := w.openChecked(ctx, dir, img)
			if err != nil {
				return nil, fmt.Errorf("%s: the archive of %s does not match the report: %w; run again, and copy the whole folder", w.shorten(dir), img.Name, err)
			}
			same := slices.IndexFunc(result.Images, func(other report.Image) bool { return other.Name == img.Name && other.Platform == img.Platform })
			if same < 0 {
				result.Images, images, names = append(result.Images, img), append(images, checked), append(names, img.Name)
			} else if result.Images[same].Digest != img.Digest {
				return nil, fmt.Errorf("%s: another folder has a different %s for %s; give one folder for each platform", w.shorten(dir), img.Name, img.Platform)
			}
		}
	}
	slices.Sort(names)
	for _, name := range w.opts.Images {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("no folder has an image %q", name)
		}
	}
	tags, err := parseTags(w.opts.Tags, slices.Compact(names))
	if err != nil {
		return nil, err
	}
	for i := range result.Images {
		result.Images[i].Publish = append(result.Images[i].Publish, tags[result.Images[i].Name]...)
	}
	result.Errors = problem.Of(w.push(ctx, result, images, attachments))
	return result, w.finish(ctx, result)
}

func readReport(dir string) (*report.Run, error) {
	data, err := os.ReadFile(filepath.Join(dir, reportName+".json"))
	if err != nil {
		return nil, fmt.Errorf("report.json cannot be read: %w; give the output folder of a run that ended", problem.Cause(err))
	}
	run := &report.Run{}
	if err := json.Unmarshal(data, run); err != nil || run.Version != report.Version {
		return nil, fmt.Errorf("report.json is not a report of version %d; give the output folder of a run, or upgrade Layerproof", report.Version)
	}
	broken := slices.ContainsFunc(run.Images, func(img report.Image) bool {
		return img.Status != report.Pass || slices.ContainsFunc(img.Checks, func(c report.Check) bool { return c.Status != report.Pass })
	})
	if !run.Passed || broken || len(run.Errors) > 0 {
		return nil, errors.New("its run did not pass, so nothing was published; mend it, and run again")
	}
	return run, nil
}

// openChecked gives the very image that a report is about, having verified every layer.
func (w *workspace) openChecked(ctx context.Context, dir string, result report.Image) (*oci.Image, error) {
	if !filepath.IsLocal(result.Archive) {
		return nil, errors.New("the report names no archive in its folder")
	}
	local, err := oci.OpenLocal(ctx, filepath.Join(dir, result.Archive), "")
	if err != nil {
		return nil, err
	}
	w.own(local)
	for _, img := range local.Images {
		if img.Descriptor.Digest.String() == result.Digest && oci.FormatPlatform(img.Platform()) == result.Platform {
			_, err := w.scan(ctx, &source{Resolved: pin.Resolved{Image: img}, name: result.Archive, local: true}, index.Options{})
			return img, err
		}
	}
	return nil, fmt.Errorf("it has no image %s for %s", result.Digest, result.Platform)
}
