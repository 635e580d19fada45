package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/cli/cli/config"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/report"
)

// credentials names the registries that Docker's config.json has a login for. It reads no secret from a helper, and tries
// none on a registry.
func credentials(env *workspace.Environment) []report.Fact {
	const topic = "credentials"
	dir := cmp.Or(env.Getenv("DOCKER_CONFIG"), config.Dir())
	file := filepath.Join(dir, config.ConfigFileName)

	loaded, err := config.Load(dir)
	if err != nil {
		// The cause could quote a secret.
		return []report.Fact{{Topic: topic, Found: file + " cannot be read", Advice: "make it readable and valid JSON, or move it away and `docker login` again"}}
	}

	var facts []report.Fact
	if registries := slices.Sorted(maps.Keys(loaded.AuthConfigs)); len(registries) > 0 {
		facts = append(facts, report.Fact{Topic: topic, Found: file + " has a login for " + strings.Join(registries, ", ")})
	}
	if loaded.CredentialsStore != "" {
		facts = append(facts, credentialHelper(loaded.CredentialsStore, "every registry", file))
	}
	for _, registry := range slices.Sorted(maps.Keys(loaded.CredentialHelpers)) {
		if helper := loaded.CredentialHelpers[registry]; helper != "" {
			facts = append(facts, credentialHelper(helper, registry, file))
		}
	}

	if len(facts) == 0 {
		return []report.Fact{{Topic: topic, Found: "there is no login in " + file, Advice: "to pull private images or to publish, run `docker login REGISTRY`"}}
	}
	return facts
}

func credentialHelper(name, registry, file string) report.Fact {
	program := "docker-credential-" + name
	fact := report.Fact{Topic: "credentials", Found: fmt.Sprintf("%s is asked for %s", program, registry)}

	if _, err := exec.LookPath(program); err != nil {
		fact.Found += ", but is not on PATH"
		fact.Advice = "install it, or remove it from " + file
	}
	return fact
}
