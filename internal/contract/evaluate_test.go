package contract

import (
	"testing"

	"github.com/stretchr/testify/assert"

	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

// silent is a kind whose author forgot e.saw.
type silent struct{}

func (silent) subject() string            { return "" }
func (silent) evaluate(*evaluation) error { return nil }

type silentProbe struct{ silent }

func (silentProbe) probe() {}

func TestAPassWithoutEvidenceIsAnError(t *testing.T) {
	results := evaluateAll(t.Context(), Subject{Image: it.New().Scan(t)}, []*check{{kind: silent{}}, {kind: silentProbe{}}})

	assert.Len(t, results, 2)
	for _, result := range results {
		assert.Equal(t, report.Error, result.Status)
		assert.Contains(t, result.Error, "examined nothing")
	}
}
