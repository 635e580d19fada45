package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/checkout"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// part is one platform of an image, as a run left it in its output folder.
type part struct {
	dir    string
	label  string // what messages call the folder
	result report.Image
}

// PushFolders joins the output of runs on several machines, and publishes it.
func (p *Publisher) PushFolders(ctx context.Context) (*report.Run, error) {
	if err := p.openOutForReport(ctx); err != nil {
		return nil, err
	}

	result := p.ws.NewRunReport()
	images, err := p.join(ctx, result)
	if err != nil {
		return nil, p.refuse(ctx, err)
	}

	result.Passed = true
	result.Errors = problem.Of(p.Push(ctx, result, images))

	// The archives and logs stay in the folders that they came from, so the stored report names none.
	stored := *result
	stored.Images = slices.Clone(result.Images)
	for i := range stored.Images {
		stored.Images[i].Archive = ""
		stored.Images[i].Log = ""
	}

	err = p.ws.FinishRun(ctx, &stored)
	result.Seconds = stored.Seconds
	result.Passed = stored.Passed
	return result, err
}

// join gives result the images of the folders, and gives their checked bytes in the same order.
func (p *Publisher) join(ctx context.Context, result *report.Run) ([]*oci.Image, error) {
	all, err := p.readParts(result)
	if err != nil {
		return nil, err
	}
	parts, err := selectParts(all, p.ws.Options.Images)
	if err != nil {
		return nil, err
	}
	if err := addTags(parts, p.ws.Options.Tags); err != nil {
		return nil, err
	}
	if err := p.checkParts(parts, all); err != nil {
		return nil, err
	}

	var images []*oci.Image
	for _, pt := range parts {
		checked, err := p.openChecked(ctx, pt)
		if err != nil {
			return nil, fmt.Errorf("%s: the archive of %s does not match the report: %w; run again, and copy the whole folder", pt.label, pt.result.Name, err)
		}

		if pt.result.Sources == nil && len(pt.result.Publish) > 0 {
			message := pt.label + " was written by an older Layerproof, so nothing shows that the folders have the same sources, or every platform"
			pt.result.Warnings = append(pt.result.Warnings, report.Problem{Message: message})
		}
		pt.result.Checkout = p.withWorkflowRun(pt.result.Checkout)

		images = append(images, checked)
		result.Images = append(result.Images, pt.result)
	}
	return images, nil
}

// withWorkflowRun names this command's run for an image that has none. A build inside Dagger does not see the CI's variables.
func (p *Publisher) withWorkflowRun(built *report.Checkout) *report.Checkout {
	workflow, run := checkout.WorkflowRun(p.ws.Env.Getenv)
	if run == "" || built != nil && built.Run != "" {
		return built
	}

	completed := *cmp.Or(built, &report.Checkout{})
	completed.Workflow = workflow
	completed.Run = run
	return &completed
}

// readParts reads the folders' reports, and gives result their project and engine.
func (p *Publisher) readParts(result *report.Run) ([]part, error) {
	var parts []part
	for _, dir := range p.opts.From {
		label := p.ws.Env.ShortPath(dir)
		run, err := readPassedReport(dir)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", label, err)
		}

		result.Project = run.Project
		result.Engine = run.Engine
		for _, img := range run.Images {
			parts = append(parts, part{dir: dir, label: label, result: img})
		}
	}
	return parts, nil
}

// readPassedReport reads a folder's report. It looks at every verdict there, and not only at the one that sums them up.
func readPassedReport(dir string) (*report.Run, error) {
	data, err := os.ReadFile(filepath.Join(dir, workspace.RunReportName+".json"))
	if err != nil {
		return nil, fmt.Errorf("report.json cannot be read: %w; give the output folder of a run that ended", problem.Cause(err))
	}

	run := &report.Run{}
	if err := json.Unmarshal(data, run); err != nil || run.Version != report.Version {
		return nil, fmt.Errorf("report.json is not a report of version %d; give the output folder of a run, or upgrade Layerproof", report.Version)
	}

	passed := run.Passed && len(run.Errors) == 0
	if !passed && !run.PushFailed || slices.ContainsFunc(run.Images, isBroken) {
		return nil, errors.New("its run did not pass, so nothing was published; mend it, and run again")
	}
	return run, nil
}

func isBroken(img report.Image) bool {
	return img.Status != report.Pass || slices.ContainsFunc(img.Checks, func(c report.Check) bool { return c.Status != report.Pass })
}

// selectParts gives each platform of the named images once. Without names it takes all images.
func selectParts(all []part, names []string) ([]part, error) {
	var parts []part
	for _, pt := range all {
		img := pt.result
		if len(names) > 0 && !slices.Contains(names, img.Name) {
			continue
		}

		same := slices.IndexFunc(parts, func(other part) bool { return other.result.Name == img.Name && other.result.Platform == img.Platform })
		if same < 0 {
			parts = append(parts, pt)
		} else if parts[same].result.Digest != img.Digest {
			return nil, fmt.Errorf("%s: another folder has a different %s for %s; give one folder for each platform", pt.label, img.Name, img.Platform)
		}
	}

	for _, name := range names {
		if len(partsOf(parts, name)) == 0 {
			return nil, fmt.Errorf("no folder has an image %q", name)
		}
	}
	return parts, nil
}

// addTags adds those of --tag to the references that the reports have.
func addTags(parts []part, given []string) error {
	var names []string
	for _, pt := range parts {
		names = append(names, pt.result.Name)
	}
	slices.Sort(names)

	tags, err := build.ParseTags(given, slices.Compact(names))
	if err != nil {
		return err
	}

	for i := range parts {
		img := &parts[i].result
		img.Publish = slices.Concat(img.Publish, tags[img.Name])
	}
	return nil
}

// openChecked gives the very image that a report is about, having verified every layer.
func (p *Publisher) openChecked(ctx context.Context, pt part) (*oci.Image, error) {
	want := pt.result
	if !filepath.IsLocal(want.Archive) {
		return nil, errors.New("the report names no archive in its folder")
	}

	archive, err := oci.OpenLocal(ctx, filepath.Join(pt.dir, want.Archive), "")
	if err != nil {
		return nil, err
	}
	p.ws.CloseLater(archive)

	for _, img := range archive.Images {
		if img.Descriptor.Digest.String() == want.Digest && oci.FormatPlatform(img.Platform()) == want.Platform {
			_, err := p.ws.Scan(ctx, &workspace.Source{Name: want.Archive, Image: img, Local: true}, index.Options{})
			return img, err
		}
	}
	return nil, fmt.Errorf("it has no image %s for %s", want.Digest, want.Platform)
}
