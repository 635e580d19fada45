package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/report"
)

// part is one platform of an image, as a run left it in its output folder.
type part struct {
	dir    string
	label  string // what messages call the folder
	result report.Image
}

// publishFolders joins the output of runs on several machines.
func (w *workspace) publishFolders(ctx context.Context, opts PublishOptions, attachments map[string][]registry.Artifact) (*report.Run, error) {
	if err := w.openOutForReport(ctx, opts.From); err != nil {
		return nil, err
	}

	result := w.newResult()
	images, err := w.join(ctx, opts, result)
	if err != nil {
		return nil, w.refuse(ctx, opts.From, err)
	}

	result.Passed = true
	result.Errors = problem.Of(w.push(ctx, result, images, attachments))

	// The archives and logs stay in the folders that they came from, so the stored report names none.
	stored := *result
	stored.Images = slices.Clone(result.Images)
	for i := range stored.Images {
		stored.Images[i].Archive = ""
		stored.Images[i].Log = ""
	}

	err = w.finish(ctx, &stored)
	result.Seconds = stored.Seconds
	result.Passed = stored.Passed
	return result, err
}

// join gives result the images of the folders, and gives their checked bytes in the same order.
func (w *workspace) join(ctx context.Context, opts PublishOptions, result *report.Run) ([]*oci.Image, error) {
	all, err := w.readParts(opts.From, result)
	if err != nil {
		return nil, err
	}
	parts, err := w.selectParts(all)
	if err != nil {
		return nil, err
	}
	if err := w.checkParts(parts, all, opts.RequireContract); err != nil {
		return nil, err
	}

	var images []*oci.Image
	for _, p := range parts {
		checked, err := w.openChecked(ctx, p.dir, p.result)
		if err != nil {
			return nil, fmt.Errorf("%s: the archive of %s does not match the report: %w; run again, and copy the whole folder", p.label, p.result.Name, err)
		}

		if p.result.Sources == nil && len(p.result.Publish) > 0 {
			message := p.label + " was written by an older Layerproof, so nothing shows that the folders have the same sources, or every platform"
			p.result.Warnings = append(p.result.Warnings, report.Problem{Message: message})
		}
		images = append(images, checked)
		result.Images = append(result.Images, p.result)
	}
	return images, nil
}

// readParts reads the folders' reports, and gives result their project and engine.
func (w *workspace) readParts(dirs []string, result *report.Run) ([]part, error) {
	var parts []part
	for _, dir := range dirs {
		run, err := readReport(dir)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.shorten(dir), err)
		}

		result.Project = run.Project
		result.Engine = run.Engine
		for _, img := range run.Images {
			parts = append(parts, part{dir: dir, label: w.shorten(dir), result: img})
		}
	}
	return parts, nil
}

// selectParts gives each platform of the images that were asked for once, with the tags that were given.
func (w *workspace) selectParts(all []part) ([]part, error) {
	var parts []part
	var names []string
	for _, p := range all {
		img := p.result
		if len(w.opts.Images) > 0 && !slices.Contains(w.opts.Images, img.Name) {
			continue
		}

		same := slices.IndexFunc(parts, func(other part) bool { return other.result.Name == img.Name && other.result.Platform == img.Platform })
		if same < 0 {
			parts = append(parts, p)
			names = append(names, img.Name)
		} else if parts[same].result.Digest != img.Digest {
			return nil, fmt.Errorf("%s: another folder has a different %s for %s; give one folder for each platform", p.label, img.Name, img.Platform)
		}
	}

	for _, name := range w.opts.Images {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("no folder has an image %q", name)
		}
	}

	slices.Sort(names)
	tags, err := parseTags(w.opts.Tags, slices.Compact(names))
	if err != nil {
		return nil, err
	}
	for i := range parts {
		img := &parts[i].result
		img.Publish = slices.Concat(img.Publish, tags[img.Name])
	}
	return parts, nil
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
			_, err := w.scan(ctx, &source{Resolved: pins.Resolved{Image: img}, name: result.Archive, local: true}, index.Options{})
			return img, err
		}
	}
	return nil, fmt.Errorf("it has no image %s for %s", result.Digest, result.Platform)
}
