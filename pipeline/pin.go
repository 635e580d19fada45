package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/layerproof/layerproof/internal/diff"
	"github.com/layerproof/layerproof/internal/pin"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// PinOptions are the options of Pin.
type PinOptions struct {
	Options
	// Update moves the pins that Refs lists, or all if it lists none, to what their tags mean today.
	Update bool
	Refs   []string
	// Check only says whether the lock file matches the Dockerfiles.
	Check bool
}

// use is a line that needs an image from a registry.
type use struct {
	plan.Use
	file string
}

// Pin writes the lock file beside the project file. It leaves a pin where it is unless asked to move it.
func Pin(ctx context.Context, opts PinOptions) (*report.Pins, error) {
	return within(ctx, opts.Options, func(w *workspace) (*report.Pins, error) {
		if opts.Check && opts.Update || len(opts.Refs) > 0 && !opts.Update {
			return nil, errors.New("give either --check, or --update with the references to move")
		}
		opts.Images = nil // a lock file is for the whole project
		p, err := w.newProject(opts.Options)
		if err != nil {
			return nil, err
		}
		if err := p.survey(ctx); err != nil {
			return nil, err
		}
		if len(p.problems) > 0 {
			return nil, p.problems
		}
		uses, lock := p.registryUses()
		result := &report.Pins{Version: report.Version, Project: p.title, Passed: true, Changes: []report.Change{}}
		if opts.Check {
			result.Stale, err = p.staleness(ctx, uses, lock)
			result.Passed, result.Pinned = len(result.Stale) == 0, pinned(p.pins.Lock)
			return result, err
		}
		if err := p.pinAll(ctx, uses, lock, opts); err != nil {
			return nil, err
		}
		result.Pinned = pinned(lock)
		result.Changes = diff.Values(pinned(p.pins.Lock), result.Pinned)
		return result, replaceFile(p.spec.Abs(pin.File), func(out io.Writer) error { _, err := out.Write(lock.Text()); return err })
	})
}

func pinned(lock *pin.Lock) map[string]string {
	indexes := map[string]string{}
	for _, ref := range lock.Refs() {
		entry, _ := lock.Get(ref)
		indexes[ref] = string(entry.Index)
	}
	return indexes
}

// registryUses lists what needs a pin. The lock has the pins that a stand-in overrides, which are kept for the machines
// that have no such stand-in.
func (p *project) registryUses() ([]use, *pin.Lock) {
	var uses []use
	lock := &pin.Lock{}
	for _, t := range p.targets {
		for _, u := range t.outline.Uses {
			s, replaced := p.standIn(u.Ref)
			if key, ok := p.pins.Lock.Governing(u.Ref); ok && replaced {
				entry, _ := p.pins.Lock.Get(key)
				lock.Set(key, entry)
			}
			if p.projectImage(u.Ref) != nil || s.local {
				continue
			}
			if replaced {
				u.Ref = s.ref
			}
			uses = append(uses, use{u, t.input.File})
		}
	}
	return uses, lock
}

// holds gives the mistake in a lock's pin for a use. The error is for a registry that could not say.
func (p *project) holds(ctx context.Context, lock *pin.Lock, u use) (problem.List, error) {
	if _, ok := lock.Governing(u.Ref); !ok {
		return problem.At(u.file, u.Line, "%s is not in %s; run `layerproof pin`", u.Ref, pin.File), nil
	}
	_, err := pin.Resolver{Registry: p.registry, Lock: lock, Locked: true}.Resolve(ctx, u.Ref, u.Platform)
	if err == nil {
		return nil, nil
	}
	mistake := problem.At(u.file, u.Line, "%v", err)
	if _, unread := errors.AsType[pin.UnreadError](err); unread {
		return nil, mistake
	}
	return mistake, nil
}

func (p *project) staleness(ctx context.Context, uses []use, overridden *pin.Lock) (stale problem.List, err error) {
	used := overridden.Refs()
	for _, u := range uses {
		mistake, err := p.holds(ctx, p.pins.Lock, u)
		if err != nil {
			return nil, err
		}
		key, _ := p.pins.Lock.Governing(u.Ref)
		used = append(used, key)
		stale.Add(mistake.Err())
	}
	for _, ref := range p.pins.Lock.Refs() {
		if !slices.Contains(used, ref) {
			stale.Add(problem.At(pin.File, p.pins.Lock.Images[ref].Line, "no Dockerfile uses %s; run `layerproof pin`", ref))
		}
	}
	return stale, nil
}

func (p *project) pinAll(ctx context.Context, uses []use, lock *pin.Lock, opts PinOptions) error {
	var refs []string
	for _, u := range uses {
		refs = append(refs, u.Ref)
	}
	moving := make([]string, len(opts.Refs))
	for i, ref := range opts.Refs {
		if moving[i] = pin.Normalize(ref); !slices.Contains(refs, moving[i]) {
			return fmt.Errorf("no Dockerfile uses %s (%s)", ref, problem.Hint(ref, slices.Compact(slices.Sorted(slices.Values(refs)))))
		}
	}
	for _, u := range uses {
		if _, done := lock.Get(u.Ref); done {
			continue
		}
		key, keep := p.pins.Lock.Governing(u.Ref)
		if keep = keep && (!opts.Update || len(moving) > 0 && !slices.Contains(moving, u.Ref)); keep && key != u.Ref {
			// The Dockerfile has a digest of its own. The old pin stays only if it vouches for that.
			mistake, err := p.holds(ctx, p.pins.Lock, u)
			if keep = mistake == nil; err != nil {
				return err
			}
		}
		entry, _ := p.pins.Lock.Get(key)
		if !keep {
			var err error
			if entry, err = (pin.Resolver{Registry: p.registry}).Pin(ctx, u.Ref); err != nil {
				return problem.At(u.file, u.Line, "%v", err)
			}
			key = u.Ref
		}
		lock.Set(key, entry)
	}
	var problems problem.List
	for _, u := range uses {
		mistake, err := p.holds(ctx, lock, u)
		problems.Add(errors.Join(mistake.Err(), err))
	}
	return problems.Err()
}
