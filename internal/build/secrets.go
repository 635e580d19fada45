package build

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
)

// readSecret gives a target the value of a secret. It takes that from the environment's own secrets, else from the
// source that --secret names, else from the one in the project file.
func (p *Project) readSecret(t *Target, id string, optional bool) error {
	env := p.ws.Env
	source, declared, err := p.secretSource(t, id)
	if err != nil {
		return err
	}

	if value, ok := env.Secrets[id]; ok {
		t.secrets[id] = value
		return nil
	}

	if source.Value != nil {
		t.secrets[id] = []byte(*source.Value)
		return nil
	}

	if source.File != "" {
		env.Source.File(env.Path(source.File))
		value, err := limits.ReadFile(env.Path(source.File))
		if err != nil {
			return fmt.Errorf("the file %s of the secret %q cannot be read: %w", source.File, id, problem.Cause(err))
		}
		t.secrets[id] = value
		return nil
	}

	if value, ok := env.SecretVariable(source.Env); ok && declared {
		t.secrets[id] = []byte(value)
		return nil
	}

	switch {
	case optional:
		return nil
	case env.InDagger:
		return fmt.Errorf("the step needs the secret %q; give it with `with-secret --name %s --value env:VARIABLE`", id, id)
	case declared:
		return fmt.Errorf("the secret %q comes from the variable %s, which is not set", id, source.Env)
	default:
		return fmt.Errorf("the step needs the secret %q; name its source under `secrets` in the project file, or give --secret id=%s,env=VARIABLE", id, id)
	}
}

// secretSource says where the user has declared that a secret comes from.
func (p *Project) secretSource(t *Target, id string) (source project.Secret, declared bool, err error) {
	source, declared = t.Spec.Secrets[id]
	if source.File != "" {
		source.File = p.Spec.Abs(source.File)
	}

	for _, text := range p.opts.Secrets {
		givenID, given, err := parseSecret(text)
		if err != nil {
			return project.Secret{}, false, err
		}
		if givenID == id {
			source, declared = given, true
		}
	}
	return source, declared, nil
}

// errSecretSyntax does not repeat the flag's text, since that may be the secret itself.
var errSecretSyntax = errors.New("--secret takes id=ID,src=FILE or id=ID,env=VARIABLE")

// parseSecret reads --secret, in the syntax of buildx.
func parseSecret(text string) (id string, source project.Secret, err error) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(field, "=")
		if !slices.Contains([]string{"id", "src", "source", "env", "type"}, key) {
			return "", project.Secret{}, errSecretSyntax
		}
		fields[key] = value
	}

	id = fields["id"]
	source = project.Secret{File: cmp.Or(fields["src"], fields["source"]), Env: fields["env"]}
	if fields["type"] == "env" && source.Env == "" {
		source = project.Secret{Env: source.File} // with this type, src names a variable
	}
	if source == (project.Secret{}) {
		source.Env = id
	}

	if id == "" || source.Validate() != nil {
		return "", project.Secret{}, errSecretSyntax
	}
	return id, source, nil
}
