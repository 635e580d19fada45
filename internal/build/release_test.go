package build

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyATagWithARegistryIsLookedUp(t *testing.T) {
	for tag, want := range map[string]bool{"web:dev": false, "team/web:1": false, "registry.example/web:1": true, "localhost:5000/web:1": true} {
		assert.Equal(t, want, namesRegistry(tag), tag)
	}
}
