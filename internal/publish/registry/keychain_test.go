package registry_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/layerproof/layerproof/internal/publish/registry"
)

func TestTheEntryThatDockerWouldUseComesFirst(t *testing.T) {
	const hub = "https://index.docker.io/v1/"
	tests := []struct{ host, keys, want string }{
		{"index.docker.io", "docker.io index.docker.io https://docker.io " + hub + " " + hub + "access-token", hub},
		{"index.docker.io", hub + "access-token " + hub + "refresh-token", ""},
		{"index.docker.io", "index.docker.io docker.io", "docker.io"},
		{"registry.example", "https://registry.example/v2/ registry.example http://registry.example", "registry.example"},
		{"registry.example", "https://registry.example/v2/ registry.example:5000", "https://registry.example/v2/"},
		{"registry.example:5000", "registry.example " + hub, ""},
	}
	for _, test := range tests {
		auths := map[string]bool{}
		for key := range strings.FieldsSeq(test.keys) {
			auths[key] = true
		}

		got, found := registry.AuthKey(auths, test.host)
		assert.Equal(t, test.want, got, test.keys)
		assert.Equal(t, test.want != "", found, test.keys)
	}
}
