package checks

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/layerproof/layerproof/internal/output/phrase"
)

// Test holds an image to the contract, with a subtest for each check, under the check's name. A subtest logs what its
// check examined, and fails unless the check passed. A check that is for other platforms is a skipped subtest.
func (c *Contract) Test(t *testing.T, img v1.Image) {
	t.Helper()

	result, err := c.Check(t.Context(), img)
	if result == nil {
		t.Fatal(err)
	}

	for _, check := range result.Checks {
		t.Run(check.Name, func(t *testing.T) {
			t.Helper()
			if check.Evidence != "" {
				t.Log(phrase.Escape(check.Evidence))
			}
			if err := failureOf(check); err != nil {
				t.Error(err)
			}
		})
	}

	for _, skipped := range result.Skipped {
		t.Run(skipped.Name, func(t *testing.T) {
			t.Helper()
			t.Skip(skipped.Reason)
		})
	}
}
