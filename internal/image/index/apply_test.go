package index

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/limits"
)

// deepFiles gives files that share no folder, and whose folders have no entries.
func deepFiles(count, depth int) []Entry {
	entries := make([]Entry, count)
	for i := range entries {
		entries[i].Path = fmt.Sprintf("/%d%s/file", i, strings.Repeat("/a", depth-1))
	}
	return entries
}

func TestImpliedFoldersAreRefusedBeforeTheyAreAllMade(t *testing.T) {
	tree := NewTree()
	require.ErrorIs(t, tree.Apply(deepFiles(6000, 2000)), errTooDeep)
	assert.Less(t, tree.implied, 2*limits.ImpliedFolders)
}

func TestEveryFileMayImplyAFolder(t *testing.T) {
	require.NoError(t, NewTree().Apply(deepFiles(limits.ImpliedFolders+1000, 1)))
}

func BenchmarkRefusingDeepFiles(b *testing.B) {
	entries := deepFiles(6000, 2000)
	b.ReportAllocs()
	for b.Loop() {
		require.Error(b, NewTree().Apply(entries))
	}
}
