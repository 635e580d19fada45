// Package publish pushes the images of a run that passed, with its report and provenance attached. The run is either
// this command's own, or several that were made on other machines and are joined from their output folders.
package publish

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/output/outdir"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/publish/cosign"
	"github.com/layerproof/layerproof/internal/publish/provenance"
	"github.com/layerproof/layerproof/internal/publish/registry"
)

// Options are what publishing takes beyond the workspace's options. Package pipeline describes them.
type Options struct {
	Attach          []string
	From            []string
	RequireContract bool
	NoTags          bool
	NoAttachments   bool
	Sign            bool
	SignKey         string
}

// Publisher is one `publish` command.
type Publisher struct {
	ws   *workspace.Workspace
	opts Options
	// attachments are the files of --attach, by image.
	attachments map[string][]registry.Artifact
	signer      *cosign.Signer // nil unless signing
}

// allImages stands in place of the image for an attachment that names none.
const allImages = ""

// New reads the files to attach and finds cosign, so that whatever is missing shows before anything is built.
func New(ctx context.Context, ws *workspace.Workspace, opts Options) (*Publisher, error) {
	opts.From = slices.Clone(opts.From)
	for i, dir := range opts.From {
		opts.From[i] = ws.Env.Path(dir)
	}

	p := &Publisher{ws: ws, opts: opts, attachments: map[string][]registry.Artifact{}}
	if err := p.readOptions(); err != nil {
		return nil, p.refuse(ctx, err)
	}
	return p, nil
}

func (p *Publisher) readOptions() (err error) {
	signs := p.opts.Sign || p.opts.SignKey != ""
	if p.opts.NoAttachments && (signs || len(p.opts.Attach) > 0) {
		return errors.New("--no-attachments leaves no place for --sign or --attach; leave one of them out")
	}
	if err := p.checkJoinOptions(); err != nil {
		return err
	}

	for _, text := range p.opts.Attach {
		if err := p.readAttachment(text); err != nil {
			return err
		}
	}
	if signs {
		p.signer, err = p.ws.Signer(p.opts.SignKey)
	}
	return err
}

// checkJoinOptions refuses with --from what only a build can do.
func (p *Publisher) checkJoinOptions() error {
	if len(p.opts.From) == 0 {
		return nil
	}

	given := p.ws.Options
	if len(given.Annotations) > 0 || given.SourceAnnotations {
		return errors.New("--from pushes images as they were checked, and annotates none; give the annotations to the runs that build them")
	}
	if given.VerifyKey != "" || given.VerifyIdentity != "" || given.VerifyIssuer != "" {
		return errors.New("--from pulls no base, so it has no signature to verify; give the --verify flags to the runs that build the images")
	}
	if len(given.Since) > 0 {
		return errors.New("--since has no effect with --from, which measures nothing; give it to the runs that build the images")
	}
	if len(given.Labels) > 0 {
		p.ws.Display.Notef("--label does nothing with --from, which pushes images as they were checked")
	}
	return nil
}

// readAttachment reads [NAME=]FILE. The name of a file may have an equals sign of its own.
func (p *Publisher) readAttachment(text string) error {
	name, file, named := strings.Cut(text, "=")
	if !named || p.ws.Env.Exists(text) {
		name, file = allImages, text
	}

	data, err := os.ReadFile(p.ws.Env.Path(file))
	if err != nil {
		return fmt.Errorf("--attach: %s cannot be read: %w", file, problem.Cause(err))
	}

	artifact := registry.Artifact{Type: provenance.MediaType(data), Name: filepath.Base(file), Data: data}
	p.attachments[name] = append(p.attachments[name], artifact)
	return nil
}

// CheckProject refuses, before anything is built, what --require-contract would not let through.
func (p *Publisher) CheckProject(planned *build.Project) error {
	if !p.opts.RequireContract {
		return nil
	}

	var problems problem.List
	for _, t := range planned.Targets {
		if t.Spec.Contract.Value == "" && len(planned.Destinations(t)) > 0 {
			problems.Add(problem.At(planned.Spec.File, t.Spec.Line, "%v", errNoContract(t.Name)))
		}
	}
	return problems.Err()
}

func errNoContract(name string) error {
	return fmt.Errorf("%s has no contract, and --require-contract was given; name one under `contract` in the project file", name)
}

// refuse gives the reason why nothing is published, having put it in place of the output folder's last verdict.
func (p *Publisher) refuse(ctx context.Context, reason error) error {
	if !p.ws.Env.Exists(p.ws.Options.Out) {
		return reason
	}
	if err := p.openOutForReport(ctx); err != nil {
		return errors.Join(reason, err)
	}

	result := p.ws.NewRunReport()
	result.Errors = problem.Of(reason)
	return errors.Join(reason, p.ws.FinishRun(ctx, result))
}

// openOutForReport opens the output folder for a publish that builds nothing. It leaves alone a folder of the user's,
// which has no verdict to replace, and one that is being published, whose report is an input.
func (p *Publisher) openOutForReport(ctx context.Context) error {
	out := p.ws.Options.Out
	isOut := func(dir string) bool { return outdir.Resolve(dir) == outdir.Resolve(out) }
	if p.ws.Out != nil || out == "" || outdir.IsUsers(out) || slices.ContainsFunc(p.opts.From, isOut) {
		return nil
	}

	if err := p.ws.OpenOut(ctx, p.opts.From); err != nil {
		return err
	}
	p.ws.Out.SpareArchives()
	return p.ws.Out.CheckInputs()
}
