package module

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// Login is what with-registry-auth gives.
type Login struct {
	// Registry is as RegistryOf gives it.
	Registry           string
	Username, Password string
}

// RegistryOf gives the registry in an address, which may be a host, a URL or an image's reference.
func RegistryOf(address string) (string, error) {
	host := hostOf(address)

	// Dagger takes any other word for an image on Docker Hub. A slip would then send the password there.
	isHost := host == "localhost" || strings.ContainsAny(host, ".:")
	registry, err := name.NewRegistry(host) // which refuses a port that is no number
	if !isHost || err != nil {
		return "", fmt.Errorf("with-registry-auth: %q names no registry; start --address with its host, such as docker.io or localhost:5000", address)
	}
	return registry.RegistryStr(), nil
}

// WithLogins puts logins before the credentials of a keychain. The last one for a registry counts.
func WithLogins(others authn.Keychain, logins []Login) authn.Keychain {
	return loginKeychain{logins: logins, others: others}
}

type loginKeychain struct {
	logins []Login
	others authn.Keychain
}

func (k loginKeychain) Resolve(r authn.Resource) (authn.Authenticator, error) {
	for _, login := range slices.Backward(k.logins) {
		if login.Registry == r.RegistryStr() {
			// A secret that comes from a file or a command often ends in a line break.
			password := strings.TrimRight(login.Password, "\r\n")
			return &authn.Basic{Username: login.Username, Password: password}, nil
		}
	}
	return k.others.Resolve(r)
}
