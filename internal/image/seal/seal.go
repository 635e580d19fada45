// Package seal turns the layers that an engine built into an OCI image. That is sealing: the base's layers are kept byte
// for byte, the image's own are compressed in parallel and searched for secrets, and the config and history come from
// the plan. The same layers always give the same bytes, whichever engine made them.
//
// Import brings in an image that was built elsewhere. Prune writes one again without its hidden bytes, and Regroup does
// that into layers that stay the same from release to release.
package seal

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Options are the same for every layer of an image.
type Options struct {
	Compression Compression
	// MountRoot is the folder of the mounts that we add to a build. The image does not have it.
	MountRoot string
	// Secrets are the values of the build's secrets, by id.
	Secrets map[string][]byte
	// Private keeps the sealer from reusing a layer, so that a comparison times the same work on each run.
	Private bool
}

// Sealer takes the export of one build, and is its engine.Sink.
type Sealer struct {
	cache   *blobcache.Store
	plan    *plan.Plan
	opts    Options
	base    *image.Image // nil for FROM scratch
	needles []needle

	mu     sync.Mutex
	layers map[digest.Digest]*layer // by the engine's blob
	// suspects are the blobs that have a secret's value in them, unless that has turned out to be chance.
	suspects map[digest.Digest]bool
}

// New prepares for the build of a plan.
func New(cache *blobcache.Store, p *plan.Plan, opts Options) *Sealer {
	s := &Sealer{cache: cache, plan: p, opts: opts, layers: map[digest.Digest]*layer{}, suspects: map[digest.Digest]bool{}}
	if base := p.Root.Origin(); base != nil {
		s.base = base.Image
	}

	s.needles = []needle{{text: []byte(opts.MountRoot + "/")}}
	for _, id := range slices.Sorted(maps.Keys(opts.Secrets)) {
		// A short value would be found by chance.
		if text := bytes.TrimSpace(opts.Secrets[id]); len(text) >= secrets.MinLength {
			s.needles = append(s.needles, needle{text: text, secret: id})
		}
	}
	return s
}

// recordKey has all that decides what becomes of a blob. Secrets count by their ids alone: a layer was searched for
// the values that it was made with, and a later value cannot be in it.
func (s *Sealer) recordKey(blob digest.Digest) string {
	var ids []string
	for _, n := range s.needles {
		ids = append(ids, n.secret)
	}

	key := fmt.Sprintf("sealed %s %s %d %s %q", blob, s.opts.Compression, s.opts.Compression.level(), s.opts.MountRoot, ids)
	if s.plan.Epoch != nil {
		key += fmt.Sprint(" ", s.plan.Epoch.Unix())
	}
	return key
}

// Seal puts the image together, and gives the warnings about it. It refuses what Approve does.
func (s *Sealer) Seal(ctx context.Context, name string, export engine.Export, annotations map[string]string) (*image.Image, problem.List, error) {
	own, err := s.cleanLayers(ctx, export)
	if err != nil {
		return nil, nil, err
	}

	var warnings, faults problem.List
	for _, l := range own {
		warnings.Add(s.mentionOfMounts(l))
		faults.Add(s.linkToMounts(l))
	}
	if len(faults) > 0 {
		return nil, warnings, faults
	}

	img, err := s.stack(ctx, name, own, annotations)
	return img, warnings, err
}

// stack puts the image's own layers on those of its base.
func (s *Sealer) stack(ctx context.Context, name string, own []stepLayer, annotations map[string]string) (*image.Image, error) {
	var layers []*layer
	if s.base != nil {
		layers = layersOf(s.base)
	}
	inherited := len(layers)

	for _, l := range own {
		completed, err := s.withMountPoints(ctx, l.layer, layers, l.step.Node())
		if err != nil {
			return nil, err
		}
		layers = append(layers, completed)
	}

	config, err := s.config(layers, inherited)
	if err != nil {
		return nil, err
	}
	img, err := assemble(s.cache, name, config, layers, annotations)
	if err != nil {
		return nil, err
	}

	if s.base != nil {
		img.AttributeLike(s.base)
	}
	// A base's history need not tell of its layers.
	for i := range inherited {
		img.Attribute(i, *s.base.Origin(int32(i)))
	}
	for i, l := range own {
		img.Attribute(inherited+i, report.Origin{File: s.plan.File, Line: l.step.Line, Instruction: l.step.Instruction})
	}
	return img, nil
}
