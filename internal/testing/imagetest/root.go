package imagetest

import (
	"os"
	"testing"
)

// SkipUnlessRoot ends a test that is about to call Unpack, unless it runs as root, as it does under `make test`.
//
// umoci's rootless mode would not do: it sets neither owners nor capabilities, and those are part of what is compared.
func SkipUnlessRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("umoci needs root to set owners and capabilities; `make test` runs this as root")
	}
}
