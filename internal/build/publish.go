package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/internal/output/outdir"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/publish/provenance"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/report"
)

const reportType = "application/vnd.layerproof.report.v1+json"

// PublishOptions are the options of Publish.
type PublishOptions struct {
	Options
	// Attach lists files, such as an SBOM, to attach as [NAME=]FILE. One without a name goes with every image.
	Attach []string
	// From lists output folders of earlier runs. Their platforms are joined and published, and nothing is built.
	From []string
	// RequireContract refuses to publish anything if an image that would be pushed has no contract.
	RequireContract bool
}

// Publish is Run, and then pushes the checked bytes if every image passed. No tag moves until all else is in place.
func Publish(ctx context.Context, opts PublishOptions) (*report.Run, error) {
	return within(ctx, opts.Options, func(w *workspace) (*report.Run, error) {
		attachments, err := readAttachments(opts.Attach)
		if err != nil {
			return nil, w.refuse(ctx, opts.From, err)
		}
		if len(opts.From) > 0 {
			return w.publishFolders(ctx, opts, attachments)
		}

		planned := func(p *project) error { return p.checkPublishable(opts.RequireContract) }
		passed := func(r *run, result *report.Run) error {
			images := make([]*oci.Image, len(r.targets))
			for i, t := range r.targets {
				images[i] = r.jobs[t].image.OCI()
			}
			return w.push(ctx, result, images, attachments)
		}
		return w.run(ctx, runHooks{planned: planned, passed: passed})
	})
}

// refuse gives the reason why nothing is published, having put it in place of the output folder's last verdict.
func (w *workspace) refuse(ctx context.Context, from []string, reason error) error {
	if _, err := os.Stat(w.opts.Out); err != nil {
		return reason
	}

	result := w.newResult()
	result.Errors = problem.Of(reason)
	if err := w.openOutForReport(ctx, from); err != nil {
		return errors.Join(reason, err)
	}
	return errors.Join(reason, w.finish(ctx, result))
}

// openOutForReport opens the output folder for a publish that builds nothing. It leaves alone a folder of the user's,
// which has no verdict to replace, and one that is being published, whose report is an input.
func (w *workspace) openOutForReport(ctx context.Context, from []string) error {
	isOut := func(dir string) bool { return outdir.Resolve(dir) == outdir.Resolve(w.opts.Out) }
	if w.out != nil || w.opts.Out == "" || outdir.IsUsers(w.opts.Out) || slices.ContainsFunc(from, isOut) {
		return nil
	}

	if err := w.openOut(ctx, from); err != nil {
		return err
	}
	w.out.SpareArchives()
	return w.out.CheckInputs()
}

// checkPublishable refuses, before anything is built, what --require-contract would not let through.
func (p *project) checkPublishable(requireContract bool) error {
	var problems problem.List
	for _, t := range p.targets {
		if requireContract && t.Contract.Value == "" && len(p.destinations(t)) > 0 {
			problems.Add(problem.At(p.spec.File, t.Line, "%v", errNoContract(t.Name)))
		}
	}
	return problems.Err()
}

func errNoContract(image string) error {
	return fmt.Errorf("%s has no contract, and --require-contract was given; name one under `contract` in the project file", image)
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

// readAttachments gives the artifacts by image, with "" for all.
func readAttachments(given []string) (map[string][]registry.Artifact, error) {
	all := map[string][]registry.Artifact{}
	for _, text := range given {
		name, file, named := strings.Cut(text, "=")
		if _, err := os.Stat(text); !named || err == nil {
			name, file = "", text
		}
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("--attach: %s cannot be read: %w", file, problem.Cause(err))
		}
		all[name] = append(all[name], registry.Artifact{Type: provenance.MediaType(data), Name: filepath.Base(file), Data: data})
	}
	return all, nil
}

// release is the platforms of one image, and where they go.
type release struct {
	name    string
	refs    []string
	results []report.Image
	images  []*oci.Image
}

func (r *release) top() registry.Manifest {
	if len(r.images) == 1 {
		return registry.Manifest{Type: r.images[0].Descriptor.MediaType, Data: r.images[0].RawManifest}
	}
	return registry.Manifest{Type: ocispec.MediaTypeImageIndex, Data: oci.Index(r.images)}
}

func releasesOf(result *report.Run, images []*oci.Image) ([]*release, error) {
	var releases []*release
	owners := map[string]string{}
	for i, img := range result.Images {
		if len(img.Publish) == 0 {
			continue
		}
		at := slices.IndexFunc(releases, func(r *release) bool { return r.name == img.Name })
		if at < 0 {
			at, releases = len(releases), append(releases, &release{name: img.Name})
		}
		r := releases[at]
		r.results, r.images = append(r.results, img), append(r.images, images[i])
		for _, ref := range img.Publish {
			if owners[ref] == "" {
				owners[ref], r.refs = img.Name, append(r.refs, ref)
			} else if owners[ref] != img.Name {
				return nil, fmt.Errorf("both %s and %s would be published as %s; give each its own tag", owners[ref], img.Name, ref)
			}
		}
	}
	if releases == nil {
		return nil, errors.New("no image says where it is published; add `publish` to it in the project file, or give --tag")
	}
	return releases, nil
}

// push publishes the images of a run that passed. Each has its place in result.Images.
func (w *workspace) push(ctx context.Context, result *report.Run, images []*oci.Image, attachments map[string][]registry.Artifact) error {
	if err := requireCheckedPlatforms(result.Images); err != nil {
		return err
	}
	warnOfUnchecked(result)

	releases, err := releasesOf(result, images)
	if err != nil {
		return err
	}
	for name := range attachments {
		if name != "" && !slices.ContainsFunc(releases, func(r *release) bool { return r.name == name }) {
			return fmt.Errorf("--attach: no image %q is being published", name)
		}
	}
	result.Seconds = *since(w.started)
	for _, r := range releases {
		var repositories []string
		for _, ref := range r.refs {
			if repository := ref[:strings.LastIndex(ref, ":")]; !slices.Contains(repositories, repository) {
				repositories = append(repositories, repository)
				if err := w.upload(ctx, *result, r, ref, slices.Concat(attachments[""], attachments[r.name])); err != nil {
					return fmt.Errorf("publish %s: %w; no tag was moved", r.name, err)
				}
			}
		}
	}
	for _, r := range releases {
		for _, ref := range r.refs {
			if err := w.registry.Tag(ctx, ref, r.top()); err != nil {
				return fmt.Errorf("move the tag %s: %w; publish again to move the rest", ref, err)
			}
			result.Published = append(result.Published, report.Published{Name: r.name, Ref: ref, Digest: r.top().Describe().Digest.String()})
		}
	}
	return nil
}

// upload pushes all of a release but its tags. Clients look for referrers at the index or at a platform's manifest, so
// both get them.
func (w *workspace) upload(ctx context.Context, run report.Run, r *release, ref string, attachments []registry.Artifact) error {
	defer w.display.Start("push " + ref).End()
	attach := func(subject ocispec.Descriptor, results []report.Image, more []registry.Artifact) error {
		run.Images = slices.Clone(results)
		for i := range run.Images {
			run.Images[i].Sources = nil // they serve only to join folders, and would double the report's size
		}

		var record, statement bytes.Buffer
		if err := errors.Join(output.JSON(&record, run), output.JSON(&statement, provenance.Statement(&run, ref, subject.Digest))); err != nil {
			return err
		}
		for _, a := range append([]registry.Artifact{
			{Type: reportType, Name: "report.json", Data: record.Bytes()},
			{Type: provenance.InToto, Name: "provenance.json", Data: statement.Bytes(), Annotations: map[string]string{"in-toto.io/predicate-type": provenance.Predicate}},
		}, more...) {
			if err := w.registry.Attach(ctx, ref, subject, a); err != nil {
				return err
			}
		}
		return nil
	}
	for i, img := range r.images {
		if err := w.registry.PushImage(ctx, ref, img); err != nil {
			return err
		}
		if len(r.images) > 1 {
			if err := attach(img.Descriptor, r.results[i:i+1], nil); err != nil {
				return err
			}
		}
	}
	if len(r.images) > 1 {
		if err := w.registry.PushIndex(ctx, ref, r.top()); err != nil {
			return err
		}
	}
	return attach(r.top().Describe(), r.results, attachments)
}
