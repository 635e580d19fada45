package helper

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACaptureKeepsTheEndAndSaysIfThereWasMore(t *testing.T) {
	for written, want := range map[string]string{"": "", "1234": "1234", "12345": "2345", "0123456789abcdef": "cdef"} {
		c, err := newCapture(4)
		require.NoError(t, err)

		_, err = c.input.WriteString(written)
		require.NoError(t, err)
		require.NoError(t, c.input.Close())
		<-c.ended

		kept, truncated := c.snapshot()
		assert.Equal(t, want, string(kept))
		assert.Equal(t, written != want, truncated, written)
	}
}
