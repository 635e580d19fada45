package dagger

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/plan"
)

// runEnvironment is the variables of a RUN, by the way in which each reaches it.
//
// Dagger adds tracing variables to every container, which a step must not see. So the helper gives the step an
// environment of its own: the Dockerfile's, and those of the container's variables that it is told to pass on.
type runEnvironment struct {
	fixed     []string // NAME=value, which the helper gets in its script
	inherited []string // the names that it passes on

	// These are set on the container, so that their values stay out of the cache key.
	proxies, secrets []Variable
}

// inherit passes on a variable of the container, unless the Dockerfile sets it.
func (e *runEnvironment) inherit(name string) {
	if !slices.ContainsFunc(e.fixed, sets(name)) {
		e.inherited = append(e.inherited, name)
	}
}

func (e *runEnvironment) addProxies(proxy *pb.ProxyEnv) {
	values := plan.ProxyFields(cmp.Or(proxy, &pb.ProxyEnv{}))

	for _, name := range slices.Sorted(maps.Keys(values)) {
		// Dagger sets both letter cases, from these or from the engine's own.
		e.inherit(name)
		e.inherit(strings.ToLower(name))

		if value := *values[name]; value != "" {
			e.proxies = append(e.proxies, Variable{Name: name, Value: value})
		}
	}
}

// addSecrets takes the secrets that a RUN mounts as variables, and the build's secrets by id.
func (e *runEnvironment) addSecrets(mounted []*pb.SecretEnv, values map[string][]byte) {
	for _, secret := range mounted {
		e.fixed = slices.DeleteFunc(e.fixed, sets(secret.Name))

		value, given := values[secret.ID]
		if !given {
			e.fixed = append(e.fixed, secret.Name+"=") // as BuildKit does for an optional secret
			continue
		}
		e.secrets = append(e.secrets, Variable{Name: secret.Name, Value: string(value), ID: secret.ID})
		e.inherit(secret.Name)
	}
}

// sets gives a test of whether a NAME=value has the name.
func sets(name string) func(string) bool {
	return func(variable string) bool { return strings.HasPrefix(variable, name+"=") }
}
