package seal

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Options are the same for every layer of an image.
type Options struct {
	Compression Compression
	MountRoot   string
	Secrets     map[string][]byte
	// Private keeps the sealer from reusing a layer, so that a comparison times the same work on each run.
	Private bool
}

// Sealer takes the export of one build, and is its engine.Sink.
type Sealer struct {
	cache   *blobcache.Store
	plan    *plan.Plan
	opts    Options
	base    *image.Image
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
		if text := bytes.TrimSpace(opts.Secrets[id]); len(text) >= secrets.MinLength {
			s.needles = append(s.needles, needle{text, id})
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

	for i := range inherited {
		img.Attribute(i, *s.base.Origin(int32(i)))
	}
	for i, l := range own {
		img.Attribute(inherited+i, report.Origin{File: s.plan.File, Line: l.step.Line, Instruction: l.step.Instruction})
	}
	return img, nil
}

// config dates each step by the newest file in its layer. A clock would give a cached build a new digest.
func (s *Sealer) config(layers []*layer, inherited int) ([]byte, error) {
	config := s.plan.Config
	config.RootFS = rootFS(layers)
	when, before := time.Unix(0, 0).UTC(), 0
	if s.base != nil {
		base := s.base.OCI().Config
		if before = len(base.History); base.Created != nil {
			when = *base.Created
		}
	} else if made := madeLayers(config.History) - len(layers); made > 0 {
		return nil, fmt.Errorf("the history has %d layers too many", made)
	}
	history := slices.Clone(config.History[:before])
	// Without an entry for each of the base's layers, tools would pin our steps on them.
	for range inherited - madeLayers(history) {
		history = append(history, ocispec.History{})
	}
	next := inherited
	for _, h := range config.History[before:] {
		if !h.EmptyLayer && next < len(layers) {
			for _, e := range layers[next].Entries {
				if t := time.Unix(e.ModTime, 0).UTC(); t.After(when) && t.Year() <= 9999 {
					when = t
				}
			}
			next++
		}
		if s.plan.Epoch != nil {
			when = s.plan.Epoch.UTC()
		}
		if h.Created == nil {
			h.Created = new(when)
		}
		history = append(history, h)
	}
	config.History, config.Created = history, &when
	return json.Marshal(config)
}

func madeLayers(history []ocispec.History) (n int) {
	for _, h := range history {
		if !h.EmptyLayer {
			n++
		}
	}
	return n
}

func rootFS(layers []*layer) ocispec.RootFS {
	root := ocispec.RootFS{Type: "layers", DiffIDs: make([]digest.Digest, len(layers))}
	for i, l := range layers {
		root.DiffIDs[i] = l.DiffID
	}
	return root
}

func layersOf(img *image.Image) []*layer {
	layers := make([]*layer, len(img.Layers()))
	for i, entries := range img.Layers() {
		layers[i] = &layer{Descriptor: img.OCI().Manifest.Layers[i], DiffID: img.OCI().Config.RootFS.DiffIDs[i], Entries: entries}
	}
	return layers
}

func assemble(cache *blobcache.Store, name string, config []byte, layers []*layer, annotations map[string]string) (*image.Image, error) {
	descs, indexes := make([]ocispec.Descriptor, len(layers)), make([][]index.Entry, len(layers))
	for i, l := range layers {
		descs[i], indexes[i] = l.Descriptor, l.Entries
	}
	envelope, err := oci.New(config, descs, annotations, cache.Blobs)
	if err != nil {
		return nil, err
	}
	return image.New(name, envelope, indexes)
}

// Import brings an image into the store, so that it can be built on or run. A layer that is there already is not read.
// An image that Layerproof sealed keeps its digest. Any other gets an OCI manifest for the same config and blobs.
func Import(ctx context.Context, cache *blobcache.Store, name string, source *oci.Image) (*image.Image, error) {
	layers := make([]*layer, len(source.Manifest.Layers))
	err := image.EachLayer(ctx, source, func(int) bool { return true }, func(ctx context.Context, i int) (err error) {
		if layers[i], err = importLayer(ctx, cache, source, i); err == nil {
			layers[i].Descriptor.Annotations = source.Manifest.Layers[i].Annotations
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return assemble(cache, name, source.RawConfig, layers, source.Manifest.Annotations)
}
