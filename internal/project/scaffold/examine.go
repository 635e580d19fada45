package scaffold

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/lockfile"
)

// examine finds what an image uses, and makes a decision of each thing that would stop `layerproof plan`.
func (d *drafter) examine(ctx context.Context, img *draftImage) {
	outline, planned, err := d.plan(ctx, img)
	for _, use := range outline.Uses {
		if _, isContext := img.spec.Imported.Contexts[use.Ref]; !isContext {
			img.uses = append(img.uses, use.Ref)
		}
	}

	if mistakes := problem.Of(err); len(mistakes) > 0 {
		img.decisions = append(img.decisions, describeMistakes(mistakes))
	}
	if planned == nil {
		return
	}

	for _, n := range planned.Nodes() {
		for _, need := range d.needs(img.spec, n.Op.GetExec()) {
			img.decisions = append(img.decisions, problem.Place(planned.File, n.Line())+": the step needs "+need)
		}
	}
}

// describeMistakes gives the first mistake, which is often the cause of the others.
func describeMistakes(mistakes problem.List) string {
	text := problem.Line(mistakes[0])
	if strings.Contains(text, "should not be blank") || strings.Contains(text, "failed to parse stage name") {
		text += "; give the FROM's variables their values under `args`"
	}
	if len(mistakes) > 1 {
		text += fmt.Sprintf(" (and %d more, which `layerproof plan` lists)", len(mistakes)-1)
	}
	return text
}

// needs lists what a step must be given, and that the image's definition does not give it.
func (d *drafter) needs(spec *project.Image, exec *pb.ExecOp) []string {
	var needs []string
	needSecret := func(id string, optional bool) {
		if !optional && !d.hasValue(spec.Secrets[id]) {
			needs = append(needs, fmt.Sprintf("the secret %q; give it a source that has a value, as in `secrets: {%s: {env: VARIABLE}}`", id, id))
		}
	}

	for _, secret := range exec.GetSecretenv() {
		needSecret(secret.ID, secret.Optional)
	}
	for _, m := range exec.GetMounts() {
		if m.SecretOpt != nil {
			needSecret(m.SecretOpt.ID, m.SecretOpt.Optional)
		}
		if m.SSHOpt != nil && !m.SSHOpt.Optional && len(spec.Imported.SSH) == 0 {
			needs = append(needs, "an SSH agent; give --ssh to each command")
		}
	}

	if exec.GetNetwork() == pb.NetMode_HOST {
		needs = append(needs, "the host's network; give --allow network.host to each command")
	}
	if exec.GetSecurity() == pb.SecurityMode_INSECURE {
		needs = append(needs, "privileges; give --allow security.insecure to each command")
	}
	return needs
}

func (d *drafter) hasValue(secret project.Secret) bool {
	if secret.File != "" {
		return exists(secret.File)
	}

	isSet := func(variable string) bool { return strings.HasPrefix(variable, secret.Env+"=") }
	return secret.Value != nil || secret.Env != "" && slices.ContainsFunc(d.opts.Loader.Variables, isSet)
}

// plan plans an image on empty bases, so that no registry is asked. It may give a plan along with its mistakes.
func (d *drafter) plan(ctx context.Context, img *draftImage) (plan.Outline, *plan.Plan, error) {
	spec := img.spec
	dockerfile := d.abs(spec.Dockerfile.Value)

	text := []byte(spec.Imported.Inline)
	if len(text) == 0 {
		var err error
		text, err = limits.ReadFile(dockerfile)
		if err != nil {
			return plan.Outline{}, nil, problem.At(spec.Dockerfile.Value, 0, "cannot be read: %v", problem.Cause(err))
		}
	}
	text = plan.ReplaceStages(text, func(name string) bool {
		_, isContext := spec.Imported.Contexts[lockfile.Normalize(name)]
		return isContext
	})

	in := plan.Input{
		File:          spec.Dockerfile.Value,
		Dockerfile:    text,
		Target:        spec.Target,
		Args:          spec.Args,
		Platform:      oci.HostPlatform(),
		BuildPlatform: oci.HostPlatform(),
	}
	if spec.Imported.Network == "host" {
		in.Network = pb.NetMode_HOST
	}

	outline, err := plan.Survey(ctx, in)
	if err != nil {
		return outline, nil, err
	}
	in.Context, err = plan.OpenFolder(d.abs(spec.Context.Value), nil, dockerfile+".dockerignore")
	if err != nil {
		return outline, nil, err
	}

	planned, err := plan.Build(ctx, in, emptyBase)
	return outline, planned, err
}

func emptyBase(_ context.Context, _ string, platform ocispec.Platform) (*plan.Base, error) {
	base := &plan.Base{}
	base.Config.Platform = platform
	base.Config.Config.WorkingDir = "/work" // a real base may have one, and `--mount=target=.` is refused without
	return base, nil
}
