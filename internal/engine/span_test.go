package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/layerproof/layerproof/internal/engine"
)

func TestOverlapCountsEachMomentOnce(t *testing.T) {
	span := func(start, end int64) engine.Span {
		return engine.Span{Start: time.Unix(start, 0), End: time.Unix(end, 0)}
	}
	others := []engine.Span{span(18, 30), span(0, 12), span(11, 14), span(12, 13), span(40, 50)}

	assert.Equal(t, 6*time.Second, span(10, 20).Overlap(others))
	assert.Zero(t, span(30, 40).Overlap(others))
}
