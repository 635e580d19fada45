package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/caches"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/spec"
	"github.com/layerproof/layerproof/report"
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
				problems.Add(t.input.Errorf(n.Line(), "%v", err))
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

// readSecret takes a secret from the host, else from --secret, else from the project file.
func (p *project) readSecret(t *target, id string, optional bool) error {
	source, declared := t.Secrets[id]
	if source.File != "" {
		source.File = p.spec.Abs(source.File)
	}
	for _, text := range p.opts.Secrets {
		given, secret, err := parseSecret(text)
		if err != nil {
			return err
		}
		if given == id {
			source, declared = secret, true
		}
	}
	lookUp := os.LookupEnv
	if p.host != nil {
		lookUp = func(name string) (string, bool) { value, ok := p.host.Secrets[name]; return string(value), ok }
		if _, ok := lookUp(id); ok {
			source, declared = spec.Secret{Env: id}, true
		}
	}
	if source.File != "" {
		value, err := limits.ReadFile(source.File)
		if t.secrets[id] = value; err != nil {
			return fmt.Errorf("the file %s of the secret %q cannot be read: %w", source.File, id, problem.Cause(err))
		}
		return nil
	}
	switch value, ok := lookUp(source.Env); {
	case declared && ok:
		t.secrets[id] = []byte(value)
	case optional:
	case p.host != nil:
		return fmt.Errorf("the step needs the secret %q; give it with `with-secret --name %s --value env:VARIABLE`", id, id)
	case declared:
		return fmt.Errorf("the secret %q comes from the variable %s, which is not set", id, source.Env)
	default:
		return fmt.Errorf("the step needs the secret %q; name its source under `secrets` in the project file, or give --secret id=%s,env=VARIABLE", id, id)
	}
	return nil
}

func parseSecret(text string) (id string, secret spec.Secret, err error) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(field, "=")
		fields[key] = value
	}
	id, secret = fields["id"], spec.Secret{File: cmp.Or(fields["src"], fields["source"]), Env: fields["env"]}
	if fields["type"] == "env" && secret.Env == "" {
		secret = spec.Secret{Env: secret.File}
	}
	if secret == (spec.Secret{}) {
		secret.Env = id
	}
	maps.DeleteFunc(fields, func(key, _ string) bool { return slices.Contains([]string{"id", "src", "source", "env", "type"}, key) })
	if id == "" || len(fields) > 0 || secret.Validate() != nil {
		// The text is not repeated, since it may be the secret itself.
		return "", secret, errors.New("--secret takes id=ID,src=FILE or id=ID,env=VARIABLE")
	}
	return id, secret, nil
}

var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

// caBundle gives the extra certificates along with the system's, since most tools take a bundle in place of their own.
func (p *project) caBundle() ([]byte, error) {
	file := p.opts.CABundle
	if file == "" && p.host == nil {
		file = cmp.Or(os.Getenv("SSL_CERT_FILE"), os.Getenv("NODE_EXTRA_CA_CERTS"))
	}
	if file == "" || file == "none" {
		return nil, nil
	}
	bundle, err := limits.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("the CA bundle %s cannot be read: %w; correct it, or give --ca-bundle none", file, problem.Cause(err))
	}
	if !x509.NewCertPool().AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("the CA bundle %s holds no PEM certificate; correct it, or give --ca-bundle none", file)
	}
	for _, name := range systemBundles {
		if system, err := os.ReadFile(name); err == nil && !bytes.Contains(bundle, system) {
			return slices.Concat(bundle, []byte("\n"), system), nil
		}
	}
	return bundle, nil
}

func (p *project) proxyVariable(name string) string {
	if p.host != nil {
		return p.host.Proxy[name]
	}
	return cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name)))
}

// addCaches gives a plan its cache mounts, unless they are off.
func (p *project) addCaches(ctx context.Context, t *target, pl *plan.Plan, scope string) (caches.Result, error) {
	if p.opts.NoCaches {
		return caches.Result{}, nil
	}
	return caches.Add(ctx, pl, t.Caches, p.engine.Traits().MountRoot, scope)
}

// Plan says what Run would build, and builds nothing.
func Plan(ctx context.Context, opts Options) (*report.Plan, error) {
	return within(ctx, opts, func(w *workspace) (*report.Plan, error) {
		p, err := w.load(ctx, opts)
		if err != nil {
			return nil, err
		}
		result := &report.Plan{Version: report.Version, Project: p.title, Engine: p.engine.Traits().Name}
		for _, t := range p.targets {
			added, err := p.addCaches(ctx, t, t.draft, p.scope)
			if err != nil {
				return nil, err
			}
			img := report.PlannedImage{
				Name: t.Name, Platform: oci.FormatPlatform(t.platform), Dockerfile: t.input.File, Contract: t.Contract.Value,
				Bases: basesOf(t.draft), Steps: []report.PlannedStep{}, Mounts: mountsOf(added), LeftAlone: append([]report.LeftAlone{}, added.LeftAlone...),
			}
			shipping := t.draft.Shipping()
			for _, s := range t.draft.Steps {
				img.Steps = append(img.Steps, report.PlannedStep{Line: s.Line, Stage: s.Stage, Instruction: s.Instruction, Ships: slices.Contains(shipping, s)})
			}
			result.Images = append(result.Images, img)
		}
		return result, nil
	})
}

func basesOf(pl *plan.Plan) []report.Base {
	bases := make([]report.Base, len(pl.Bases))
	for i, b := range pl.Bases {
		bases[i] = b.Base
	}
	return bases
}

func mountsOf(added caches.Result) []report.Mount {
	mounts := make([]report.Mount, len(added.Mounts))
	for i, m := range added.Mounts {
		mounts[i] = m.Mount
	}
	return mounts
}
