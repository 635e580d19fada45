package registry

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// AuthKey picks the entry for a registry from the `auths` of Docker's config.json, and reports whether there is one.
//
// Docker's own choice comes first: the host itself, or for Docker Hub the URL that `docker login` writes. Failing that,
// another spelling of the same host will do, and it is always the same one.
func AuthKey[T any](auths map[string]T, host string) (string, bool) {
	key := host
	if host == name.DefaultRegistry {
		key = authn.DefaultAuthKey
	}
	if _, ok := auths[key]; ok {
		return key, true
	}

	for _, other := range slices.Sorted(maps.Keys(auths)) {
		// Docker Desktop keeps the tokens of its own session beneath Docker Hub's URL. They are no registry's credentials.
		if strings.HasPrefix(other, authn.DefaultAuthKey) {
			continue
		}
		if settingsName(hostOf(other)) == settingsName(host) {
			return other, true
		}
	}
	return "", false
}
