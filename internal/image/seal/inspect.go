package seal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
)

// LeakError says that a build wrote secrets into the image's layers.
type LeakError struct {
	Leaks    []secrets.Leak
	problems problem.List
}

func (e *LeakError) Error() string { return e.problems.Error() }
func (e *LeakError) Unwrap() error { return e.problems }

// stepLayer is one of the image's own layers, and the step that made it.
type stepLayer struct {
	layer *layer
	step  *plan.Step
	blob  digest.Digest // as the engine knows it
}

// Approve implements engine.Sink. Its error is a *LeakError if a layer holds a secret that its step could see.
func (s *Sealer) Approve(ctx context.Context, export engine.Export) error {
	_, err := s.cleanLayers(ctx, export)
	return err
}

// cleanLayers gives the image's own layers, unless one leaks a secret.
func (s *Sealer) cleanLayers(ctx context.Context, export engine.Export) ([]stepLayer, error) {
	layers, err := s.ownLayers(ctx, export)
	if err != nil {
		return nil, err
	}
	if err := s.findLeaks(layers); err != nil {
		return nil, err
	}

	// What these hold only looks like a secret, so they may be kept after all.
	for _, l := range layers {
		if !s.suspects[l.blob] {
			continue
		}

		delete(s.suspects, l.blob)
		if err := s.cache.Save(s.recordKey(l.blob), l.layer); err != nil {
			return nil, err
		}
	}
	return layers, nil
}

// ownLayers pairs the steps with the layers that the engine put on top of the base's.
func (s *Sealer) ownLayers(ctx context.Context, export engine.Export) ([]stepLayer, error) {
	steps := slices.DeleteFunc(s.plan.Shipping(), func(step *plan.Step) bool { return step.Node().Base != nil })
	if len(steps) == 0 {
		return nil, nil
	}

	var inherited []digest.Digest
	if s.base != nil {
		inherited = s.base.OCI().Config.RootFS.DiffIDs
	}
	if len(export.Blobs) != len(inherited)+len(steps) {
		return nil, fmt.Errorf("the engine made %d layers, where the base has %d and the Dockerfile adds %d", len(export.Blobs), len(inherited), len(steps))
	}
	if !slices.Equal(export.DiffIDs[:len(inherited)], inherited) {
		return nil, fmt.Errorf("the engine's result does not start with the layers of %s", s.base.Name())
	}

	layers := make([]stepLayer, len(steps))
	for i, step := range steps {
		blob := export.Blobs[len(inherited)+i]
		l, err := s.own(ctx, blob)
		if err != nil {
			return nil, err
		}
		layers[i] = stepLayer{layer: l, step: step, blob: blob}
	}
	return layers, nil
}

// findLeaks gives a *LeakError if a secret is in the layer of a step that could see it. In any other, it is chance.
func (s *Sealer) findLeaks(layers []stepLayer) error {
	const mostShown = 20

	found := &LeakError{}
	flow := secrets.Trace(s.plan)
	redactor := secrets.NewRedactor(s.plan, s.opts.Secrets)

	for _, l := range layers {
		for _, seen := range l.layer.Sightings {
			if !flow.Sees(l.step.Node(), seen.Secret) {
				continue
			}
			s.suspects[l.blob] = true
			found.Leaks = append(found.Leaks, secrets.Leak{Node: l.step.Node(), ID: seen.Secret})

			if len(found.problems) < mostShown {
				found.problems.Add(s.plan.Errorf(l.step.Line,
					"the step wrote the value of the secret %q into %s, so the image was not kept; remove the file in the step that makes it",
					seen.Secret, redactor.Redact(seen.Path)))
			}
		}
	}

	if len(found.Leaks) == 0 {
		return nil
	}
	return found
}

// Close takes the layers that may hold a secret out of the store. It is called however the build ended.
func (s *Sealer) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()

	var failures []error
	for blob := range s.suspects {
		failures = append(failures, s.cache.Remove(s.layers[blob].Descriptor.Digest))
	}
	return errors.Join(failures...)
}

// mentionOfMounts warns of files that name our mounts, which the image will not have.
func (s *Sealer) mentionOfMounts(l stepLayer) error {
	var paths []string
	for _, seen := range l.layer.Sightings {
		if seen.Secret == "" {
			paths = append(paths, seen.Path)
		}
	}
	if len(paths) == 0 {
		return nil
	}

	files := paths[0]
	if len(paths) > 1 {
		files += fmt.Sprintf(" (and %d more)", len(paths)-1)
	}
	return problem.At(s.plan.File, l.step.Line, "%s names %s, which exists only while the image is built", files, s.opts.MountRoot)
}

// linkToMounts refuses a symlink into our mounts, which would dangle.
func (s *Sealer) linkToMounts(l stepLayer) error {
	for _, e := range l.layer.Entries {
		link := e.More().Link
		if e.Type == index.Symlink && strings.Contains(link+"/", s.opts.MountRoot+"/") {
			return s.plan.Errorf(l.step.Line,
				"%s is a symlink to %s, a mount that exists only while the image is built; turn that tool off under `caches` in the project file", e.Path, link)
		}
	}
	return nil
}
