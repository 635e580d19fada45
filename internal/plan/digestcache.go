package plan

import (
	"context"
	"io"
	"maps"
	"os"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// Cache keeps values from one run to the next.
type Cache interface {
	Save(key string, value any) error
	Load(key string, value any) bool
}

// clockTick is the coarsest step of a file system's clock. A file that changed so lately may change again and keep its stamp.
const clockTick = 2 * time.Second

// digestCache spares reading a file whose stamp is the same as when it was last read.
type digestCache struct {
	cache       Cache
	key         string
	before, now map[string]knownDigest
	buffer      []byte
}

type knownDigest struct {
	Stamp  Stamp
	Digest string
}

func loadDigests(cache Cache, key string) *digestCache {
	d := &digestCache{cache: cache, key: key, buffer: make([]byte, 256<<10)}
	if cache != nil && !cache.Load(key, &d.before) {
		d.before = nil
	}

	d.now = make(map[string]knownDigest, len(d.before))
	return d
}

func (d *digestCache) digest(ctx context.Context, hostPath, name string, stamp Stamp) (string, error) {
	if known, ok := d.before[name]; ok && known.Stamp == stamp {
		d.now[name] = known
		return known.Digest, nil
	}
	settled := time.Since(time.Unix(0, stamp.ChangeTime)) > clockTick

	file, err := os.Open(hostPath)
	if err != nil {
		return "", err
	}
	defer file.Close()

	sum := digest.SHA256.Digester()
	if _, err := io.CopyBuffer(sum.Hash(), oci.Interruptible(ctx, file), d.buffer); err != nil {
		return "", err
	}

	content := sum.Digest().String()
	if settled {
		d.now[name] = knownDigest{Stamp: stamp, Digest: content}
	}
	return content, nil
}

func (d *digestCache) save() {
	if d.cache != nil && !maps.Equal(d.before, d.now) {
		_ = d.cache.Save(d.key, d.now) // without it, the next run reads the files again
	}
}
