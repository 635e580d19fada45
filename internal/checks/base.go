package checks

import (
	"fmt"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/report"
)

type base struct {
	common
	Ref string `yaml:"base,required" doc:"The pinned reference, or the image of the project, whose layers the image must start with."`
}

func (b *base) subject() string { return b.Ref }

func (b *base) Validate() error {
	if _, err := reference.ParseNormalizedNamed(b.Ref); err != nil {
		return fmt.Errorf("base: %q is not a reference that a FROM could name: %w", b.Ref, err)
	}
	return nil
}

func (b *base) evaluate(e *evaluation) error {
	want, err := e.Base(e.ctx, b.Ref)
	if err != nil {
		return err
	}
	if n := sharedLayers(e, want); n < len(want) {
		found := "no such layer"
		if have := e.Image.OCI().Config.RootFS.DiffIDs; n < len(have) {
			found = have[n].String()
		}
		e.report(report.Finding{Expected: fmt.Sprintf("layer %d to be that of %s, %s", n+1, b.Ref, want[n]), Found: found, Origin: e.Image.Origin(int32(n))})
	}
	return nil
}

// sharedLayers counts how far the image starts with the given layers. Its diff IDs were verified as it was indexed.
func sharedLayers(e *evaluation, base []digest.Digest) (n int) {
	have := e.Image.OCI().Config.RootFS.DiffIDs
	for n < len(base) && n < len(have) && base[n] == have[n] {
		n++
	}
	return n
}
