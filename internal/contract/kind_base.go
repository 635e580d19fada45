package contract

import (
	"cmp"
	"errors"
	"fmt"

	dockerref "github.com/distribution/reference"
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// baseCheck says that the image starts with the layers of another.
type baseCheck struct {
	common
	Refs oneOf[string] `yaml:"base,required" doc:"The pinned reference, or the image of the project, whose layers the image must start with."`
}

func (b *baseCheck) subject() string { return b.Refs.String() }

func (b *baseCheck) Validate() error {
	for _, ref := range b.Refs {
		if _, err := dockerref.ParseNormalizedNamed(ref); err != nil {
			return fmt.Errorf("base: %q is not a reference that a FROM could name: %w", ref, err)
		}
	}
	return nil
}

// evaluate passes as soon as one reference matches, so it holds the findings and errors of the others back until then.
func (b *baseCheck) evaluate(e *evaluation) error {
	have := e.Image.OCI().Config.RootFS.DiffIDs

	var findings []report.Finding
	var unread error
	for _, ref := range b.Refs {
		want, err := e.baseLayers(ref)
		if err == nil && len(want) == 0 {
			err = fmt.Errorf("%s has no layers, so every image starts with it; name another base", ref)
		}
		if err != nil {
			unread = cmp.Or(unread, err)
			continue
		}

		n := sharedLayers(e, want)
		e.saw("the first %d of %s match %s, which has %d", n, units.Count(len(have), "layer"), ref, len(want))
		if n == len(want) {
			return nil
		}

		found := "no such layer"
		if n < len(have) {
			found = have[n].String()
		}
		expected := fmt.Sprintf("layer %d to be that of %s, %s", n+1, ref, want[n])
		findings = append(findings, report.Finding{Expected: expected, Found: found, Origin: e.Image.Origin(int32(n))})
	}

	for _, f := range findings {
		e.report(f)
	}
	return unread
}

func (e *evaluation) baseLayers(ref string) ([]digest.Digest, error) {
	if e.subject.Base == nil {
		return nil, errors.New("the image was given alone, so its base cannot be read; use `layerproof check`")
	}
	return e.subject.Base(e.ctx, ref)
}

// sharedLayers counts how far the image starts with the given layers. Its diff IDs were verified as it was indexed.
func sharedLayers(e *evaluation, base []digest.Digest) (n int) {
	have := e.Image.OCI().Config.RootFS.DiffIDs
	for n < len(base) && n < len(have) && base[n] == have[n] {
		n++
	}
	return n
}
