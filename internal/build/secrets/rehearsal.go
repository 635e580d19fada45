package secrets

import (
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/plan"
)

// NewRehearsal gives a ledger that decides as a run's would, and records nothing.
func NewRehearsal(cache *blobcache.Store) *Ledger {
	return NewLedger(&blobcache.Store{Storage: unwritten{cache.Storage}})
}

type unwritten struct{ blobcache.Storage }

func (unwritten) PutRecord(digest.Digest, []byte) error { return nil }

// Salt gives the salt that a node got, or "".
func (e *Entry) Salt(n *plan.Node) string {
	for _, s := range e.steps {
		if s.reader.node == n {
			return s.salt
		}
	}
	return ""
}
