package seal

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/store"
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
	cache   *store.Store
	plan    *plan.Plan
	opts    Options
	base    *image.Image
	needles []needle
	variant string // all that decides what becomes of a blob

	mu     sync.Mutex
	layers map[digest.Digest]*layer
}

// New prepares for the build of a plan.
func New(cache *store.Store, p *plan.Plan, opts Options) *Sealer {
	s := &Sealer{cache: cache, plan: p, opts: opts, layers: map[digest.Digest]*layer{}, needles: []needle{{text: []byte(opts.MountRoot + "/")}}}
	if base := p.Root.Origin(); base != nil {
		s.base = base.Image
	}
	for _, id := range slices.Sorted(maps.Keys(opts.Secrets)) {
		if text := bytes.TrimSpace(opts.Secrets[id]); len(text) >= MinSecret {
			s.needles = append(s.needles, needle{text, id})
		}
	}
	s.variant = fmt.Sprint(" ", opts.Compression, opts.Compression.level(), s.needles)
	if p.Epoch != nil {
		s.variant += fmt.Sprint(" ", p.Epoch.Unix())
	}
	return s
}

// Wants implements engine.Sink.
func (s *Sealer) Wants(blob digest.Digest) bool {
	if s.baseLayer(blob) >= 0 {
		return false
	}
	s.mu.Lock()
	_, have := s.layers[blob]
	s.mu.Unlock()
	if have || s.opts.Private {
		return !have
	}
	l, ok := loadLayer(s.cache, "sealed "+blob.String()+s.variant)
	if ok {
		s.keep(blob, l)
	}
	return !ok
}

// baseLayer finds a blob among the base's, compressed or not, or gives -1.
func (s *Sealer) baseLayer(blob digest.Digest) int {
	if s.base == nil {
		return -1
	}
	for i, l := range s.base.OCI().Manifest.Layers {
		if l.Digest == blob || s.base.OCI().Config.RootFS.DiffIDs[i] == blob {
			return i
		}
	}
	return -1
}

func (s *Sealer) keep(blob digest.Digest, l *layer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.layers[blob] = l
}

// Take implements engine.Sink.
func (s *Sealer) Take(ctx context.Context, blob digest.Digest, content io.Reader) error {
	stream, _, err := oci.Decompress(oci.Interruptible(ctx, content))
	if err != nil {
		return err
	}
	defer stream.Close()
	var tar io.Reader = stream
	if s.plan.Epoch != nil {
		clamped := clamp(stream, *s.plan.Epoch)
		defer clamped.Close()
		tar = clamped
	}
	w := newWatch(s.needles)
	l, err := putLayer(s.cache, s.opts.Compression, tar, index.Options{Tap: w.tap})
	if err != nil {
		return fmt.Errorf("seal a layer: %w", err)
	}
	l.Sightings = w.sightings
	s.keep(blob, l)
	if slices.ContainsFunc(l.Sightings, func(seen sighting) bool { return seen.Secret != "" }) {
		return s.cache.Remove(l.Descriptor.Digest)
	}
	return s.cache.Save("sealed "+blob.String()+s.variant, l)
}

// own gives the sealed form of one of the image's own layers.
func (s *Sealer) own(ctx context.Context, blob digest.Digest) (*layer, error) {
	// A step can make the very layer that the base has, such as an empty one, and then the engine did not send it.
	if i := s.baseLayer(blob); i >= 0 && s.layers[blob] == nil {
		if err := s.base.OCI().ReadLayer(ctx, i, func(r io.Reader) error { return s.Take(ctx, blob, r) }); err != nil {
			return nil, err
		}
	}
	if s.layers[blob] == nil {
		return nil, fmt.Errorf("the engine did not send the layer %s", blob)
	}
	return s.layers[blob], nil
}

// Seal puts the image together, and gives the warnings about it.
func (s *Sealer) Seal(ctx context.Context, name string, export engine.Export, annotations map[string]string) (*image.Image, problem.List, error) {
	steps := slices.DeleteFunc(s.plan.Shipping(), func(step *plan.Step) bool { return step.Node().Base != nil })
	var layers []*layer
	if s.base != nil {
		layers = layersOf(s.base)
	}
	inherited := len(layers)
	if len(steps) > 0 {
		if len(export.Blobs) != inherited+len(steps) {
			return nil, nil, fmt.Errorf("the engine made %d layers, where the base has %d and the Dockerfile adds %d", len(export.Blobs), inherited, len(steps))
		}
		if !slices.EqualFunc(layers, export.DiffIDs[:inherited], func(l *layer, id digest.Digest) bool { return l.DiffID == id }) {
			return nil, nil, fmt.Errorf("the engine's result does not start with the layers of %s", s.base.Name())
		}
	}
	var warnings, faults problem.List
	for i, step := range steps {
		l, err := s.own(ctx, export.Blobs[inherited+i])
		if err == nil {
			l, err = s.withMountPoints(ctx, l, layers, step.Node())
		}
		if err != nil {
			return nil, nil, err
		}
		layers = append(layers, l)
		s.inspect(l, step, &warnings, &faults)
	}
	if len(faults) > 0 {
		return nil, warnings, faults
	}
	config, err := s.config(layers, inherited)
	if err != nil {
		return nil, nil, err
	}
	img, err := assemble(s.cache, name, config, layers, annotations)
	if err != nil {
		return nil, nil, err
	}
	for i := range inherited {
		img.Attribute(i, *s.base.Origin(int32(i)))
	}
	for i, step := range steps {
		img.Attribute(inherited+i, report.Origin{File: s.plan.File, Line: step.Line, Instruction: step.Instruction})
	}
	return img, warnings, nil
}

// inspect finds what ties a layer to the build: a secret, or our mounts.
func (s *Sealer) inspect(l *layer, step *plan.Step, warnings, faults *problem.List) {
	var mentions []string
	for _, seen := range l.Sightings {
		if seen.Secret == "" {
			mentions = append(mentions, seen.Path)
		} else if len(*faults) < 20 {
			faults.Add(s.plan.Errorf(step.Line, "the step wrote the value of the secret %q into %s, so the image was not kept; remove the file in the same step", seen.Secret, seen.Path))
		}
	}
	if len(mentions) > 0 {
		others := ""
		if len(mentions) > 1 {
			others = fmt.Sprintf(" (and %d more)", len(mentions)-1)
		}
		warnings.Add(problem.At(s.plan.File, step.Line, "%s%s names %s, which exists only while the image is built", mentions[0], others, s.opts.MountRoot))
	}
	for _, e := range l.Entries {
		if link := e.More().Link; e.Type == index.Symlink && strings.Contains(link+"/", s.opts.MountRoot+"/") {
			faults.Add(s.plan.Errorf(step.Line, "%s is a symlink to %s, a mount that exists only while the image is built; turn that tool off under `caches` in the project file", e.Path, link))
			break
		}
	}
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

func assemble(cache *store.Store, name string, config []byte, layers []*layer, annotations map[string]string) (*image.Image, error) {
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
func Import(ctx context.Context, cache *store.Store, name string, source *oci.Image) (*image.Image, error) {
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
