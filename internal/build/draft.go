package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/caches"
	"github.com/layerproof/layerproof/internal/problem"
)

// makeDraft plans a target before anything is built, to find what would stop it.
func (p *Project) makeDraft(ctx context.Context, t *Target) error {
	if slices.ContainsFunc(t.needs, func(need *Target) bool { return need.Draft == nil }) {
		return nil // the base's mistake has been reported
	}

	// Each reference is tried here, since the planner would stop at whichever fails first.
	var problems problem.List
	for _, use := range t.outline.Uses {
		if _, err := p.resolve(ctx, t.Spec, use.Ref, use.Platform); err != nil {
			problems.Add(t.input.Errorf(use.Line, "%v", err))
		}
	}
	if len(problems) > 0 {
		return problems
	}

	draft, err := plan.Build(ctx, t.input, p.draftBases(t))
	if err != nil {
		return err
	}
	t.Draft = draft
	t.secrets = map[string][]byte{}
	t.ssh = map[string][]string{}

	problems.Add(t.Spec.Caches.CheckStages(p.Spec.File, draft.Stages))
	for _, n := range draft.Nodes() {
		for _, err := range p.obstacles(t, n) {
			problems.Add(draft.Errorf(n.Line(), "%v", err))
		}
	}
	return problems.Err()
}

// obstacles lists what keeps a node from running as the Dockerfile means it. It reads the node's secrets on the way.
func (p *Project) obstacles(t *Target, n *plan.Node) []error {
	if reason := p.ws.Engine.Traits().Refuses(n); reason != "" {
		return []error{fmt.Errorf("%s; build this image with the command line, or change the step", reason)}
	}

	var errs []error
	exec := n.Op.GetExec()
	if exec.GetNetwork() == pb.NetMode_HOST {
		errs = append(errs, p.requireEntitlement("network.host"))
	}
	if exec.GetSecurity() == pb.SecurityMode_INSECURE {
		errs = append(errs, p.requireEntitlement("security.insecure"))
	}

	for _, secret := range exec.GetSecretenv() {
		errs = append(errs, p.readSecret(t, secret.ID, secret.Optional))
	}

	for _, m := range exec.GetMounts() {
		if m.SecretOpt != nil {
			errs = append(errs, p.readSecret(t, m.SecretOpt.ID, m.SecretOpt.Optional))
		}
		if m.SSHOpt != nil {
			errs = append(errs, p.forwardSSH(t, m.SSHOpt))
		}
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func (p *Project) requireEntitlement(name string) error {
	if slices.Contains(p.opts.Allow, name) {
		return nil
	}
	return fmt.Errorf("the step needs your leave; give --allow %s", name)
}

// addCaches gives a plan its cache mounts, unless they are off.
func (p *Project) addCaches(ctx context.Context, t *Target, pl *plan.Plan, scope string) (caches.Result, error) {
	if p.opts.NoCaches {
		return caches.Result{}, nil
	}
	return caches.Add(ctx, pl, t.Spec.Caches, p.ws.Engine.Traits().MountRoot, scope)
}
