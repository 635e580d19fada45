package build

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	spec "github.com/layerproof/layerproof/internal/project"
)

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
