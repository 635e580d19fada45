package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/caches"
	"github.com/layerproof/layerproof/internal/problem"
)

// makeDraft plans a target before anything is built, to find what would stop it.
func (p *project) makeDraft(ctx context.Context, t *target) (err error) {
	if slices.ContainsFunc(t.needs, func(need *target) bool { return need.draft == nil }) {
		return nil // the base's mistake has been reported
	}
	// The converter would stop at whichever reference fails first.
	var problems problem.List
	for _, use := range t.outline.Uses {
		if _, err := p.resolve(ctx, use.Ref, use.Platform); err != nil {
			problems.Add(t.input.Errorf(use.Line, "%v", err))
		}
	}
	if len(problems) > 0 {
		return problems
	}
	if t.draft, err = plan.Build(ctx, t.input, p.resolver(nil)); err != nil {
		t.draft = nil
		return err
	}
	problems.Add(t.Caches.CheckStages(p.spec.File, t.draft.Stages))
	t.secrets = map[string][]byte{}
	for _, n := range t.draft.Nodes() {
		for _, err := range p.obstacles(t, n) {
			if err != nil {
				problems.Add(t.draft.Errorf(n.Line(), "%v", err))
			}
		}
	}
	return problems.Err()
}

// obstacles lists what keeps a node from running as the Dockerfile means it. It reads the node's secrets on the way.
func (p *project) obstacles(t *target, n *plan.Node) (errs []error) {
	if reason := p.engine.Traits().Refuses(n); reason != "" {
		return []error{fmt.Errorf("%s; build this image with the command line, or change the step", reason)}
	}
	exec := n.Op.GetExec()
	for entitlement, asked := range map[string]bool{"network.host": exec.GetNetwork() == pb.NetMode_HOST, "security.insecure": exec.GetSecurity() == pb.SecurityMode_INSECURE} {
		if asked && !slices.Contains(p.opts.Allow, entitlement) {
			errs = append(errs, fmt.Errorf("the step needs your leave; give --allow %s", entitlement))
		}
	}
	for _, s := range exec.GetSecretenv() {
		errs = append(errs, p.readSecret(t, s.ID, s.Optional))
	}
	for _, m := range exec.GetMounts() {
		if m.SecretOpt != nil {
			errs = append(errs, p.readSecret(t, m.SecretOpt.ID, m.SecretOpt.Optional))
		}
		if m.SSHOpt != nil && !m.SSHOpt.Optional && !p.hasSSH() {
			errs = append(errs, fmt.Errorf("the step needs an SSH agent; give --ssh %s", cmp.Or(m.SSHOpt.ID, "default")))
		}
	}
	return errs
}

func (p *project) hasSSH() bool { return len(p.opts.SSH) > 0 || p.host != nil && p.host.HasSSH }

// addCaches gives a plan its cache mounts, unless they are off.
func (p *project) addCaches(ctx context.Context, t *target, pl *plan.Plan, scope string) (caches.Result, error) {
	if p.opts.NoCaches {
		return caches.Result{}, nil
	}
	return caches.Add(ctx, pl, t.Caches, p.engine.Traits().MountRoot, scope)
}
