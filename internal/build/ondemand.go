package build

import (
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output/outdir"
)

// fetchOutput fetches what it takes to tell Layerproof's files in a folder from the user's. No step may read some of
// those, and the ignore file may leave them out.
func (p *Project) fetchOutput(dir string) {
	source := p.ws.Env.Source
	if source == nil || !outdir.MayBeOutput(dir) {
		return
	}

	source.Paths(dir, outdir.Signs(), nil)
	if len(outdir.Written(dir)) > 0 {
		// Or else the folder could seem to hold nothing of the user's, and be left out whole.
		source.Top(dir, 2)
	}
}

// fetchStandIn fetches what a stand-in of the project file names, if that is a path.
func (p *Project) fetchStandIn(value string) {
	if p.Spec.Image(value) == nil {
		oci.FetchLocal(p.ws.Env.Source, p.Spec.Abs(value))
	}
}
