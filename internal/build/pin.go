package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project/lockfile"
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

		if opts.Check {
			return p.checkPins(ctx)
		}
		return p.writePins(ctx, opts)
	})
}

func (p *project) checkPins(ctx context.Context) (*report.Pins, error) {
	// An image without a pin is reported as that, and its tag is not asked for.
	if err := p.surveyWith(ctx, p.triggersUnder(pins.Resolver{Lock: p.pins.Lock, Locked: true})); err != nil {
		return nil, err
	}
	if len(p.problems) > 0 {
		return nil, p.problems
	}

	uses, overridden := p.registryUses()
	stale, err := p.staleness(ctx, uses, overridden)
	return &report.Pins{
		Version: report.Version,
		Project: p.title,
		Passed:  len(stale) == 0,
		Pinned:  pinned(p.pins.Lock),
		Changes: []report.Change{},
		Stale:   stale,
	}, err
}

func (p *project) writePins(ctx context.Context, opts PinOptions) (*report.Pins, error) {
	next := &pinner{project: p, opts: opts, lock: &lockfile.Lock{}}
	if err := p.surveyWith(ctx, next.triggersOf); err != nil {
		return nil, err
	}
	if len(p.problems) > 0 {
		return nil, p.problems
	}
	if err := next.pinAll(ctx); err != nil {
		return nil, err
	}

	result := &report.Pins{Version: report.Version, Project: p.title, Passed: true, Pinned: pinned(next.lock)}
	result.Changes = diff.Values(pinned(p.pins.Lock), result.Pinned)
	return result, replaceFile(p.spec.Abs(lockfile.File), func(out io.Writer) error {
		_, err := out.Write(next.lock.Text())
		return err
	})
}

func pinned(lock *lockfile.Lock) map[string]string {
	indexes := map[string]string{}
	for _, ref := range lock.Refs() {
		entry, _ := lock.Get(ref)
		indexes[ref] = string(entry.Index)
	}
	return indexes
}

// registryUses lists what needs a pin. The lock has the pins that a stand-in overrides, which are kept for the machines
// that have no such stand-in.
func (p *project) registryUses() ([]use, *lockfile.Lock) {
	var uses []use
	lock := &lockfile.Lock{}
	for _, t := range p.targets {
		for _, u := range t.outline.Uses {
			_, replaced := p.standIn(u.Ref)
			if key, ok := p.pins.Lock.Governing(u.Ref); ok && replaced {
				entry, _ := p.pins.Lock.Get(key)
				lock.Set(key, entry)
			}
			if needed, needsPin := p.registryUse(t, u); needsPin {
				uses = append(uses, needed)
			}
		}
	}
	return uses, lock
}

// registryUse gives the image of a registry that a use comes to, once it is replaced. It reports false if there is none.
func (p *project) registryUse(t *target, u plan.Use) (use, bool) {
	s, replaced := p.standIn(u.Ref)
	if s.local || p.projectImage(u.Ref) != nil {
		return use{}, false
	}

	if replaced {
		u.Ref = s.ref
	}
	return use{u, t.input.File}, true
}

// holds gives the mistake in a lock's pin for a use. The error is for a registry that could not say.
func (p *project) holds(ctx context.Context, lock *lockfile.Lock, u use) (problem.List, error) {
	if _, ok := lock.Governing(u.Ref); !ok {
		return problem.At(u.file, u.Line, "%s is not in %s; run `layerproof pin`", u.Ref, lockfile.File), nil
	}
	_, err := pins.Resolver{Registry: p.registry, Lock: lock, Locked: true}.Resolve(ctx, u.Ref, u.Platform)
	if err == nil {
		return nil, nil
	}
	mistake := problem.At(u.file, u.Line, "%v", err)
	if _, unread := errors.AsType[pins.UnreadError](err); unread {
		return nil, mistake
	}
	return mistake, nil
}

func (p *project) staleness(ctx context.Context, uses []use, overridden *lockfile.Lock) (stale problem.List, err error) {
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
			stale.Add(problem.At(lockfile.File, p.pins.Lock.Images[ref].Line, "no Dockerfile uses %s; run `layerproof pin`", ref))
		}
	}
	return stale, nil
}

// pinner makes a project's next lock file.
type pinner struct {
	project *project
	opts    PinOptions
	lock    *lockfile.Lock
	// added has the outcome for each reference, so that a registry that does not answer is waited for once.
	added memo[struct{}]
}

// triggersOf pins a base before it reads its triggers, since they must be those of the image that the lock will name.
func (n *pinner) triggersOf(ctx context.Context, t *target, base plan.Use) []string {
	if u, needsPin := n.project.registryUse(t, base); needsPin && n.add(ctx, u) != nil {
		return nil // pinAll reports it
	}
	return n.project.triggersUnder(pins.Resolver{Lock: n.lock})(ctx, t, base)
}

func (n *pinner) pinAll(ctx context.Context) error {
	uses, overridden := n.project.registryUses()
	if err := n.checkRefs(uses); err != nil {
		return err
	}

	for _, ref := range overridden.Refs() {
		if _, used := n.lock.Get(ref); !used {
			entry, _ := overridden.Get(ref)
			n.lock.Set(ref, entry)
		}
	}
	for _, u := range uses {
		if err := n.add(ctx, u); err != nil {
			return err
		}
	}

	var problems problem.List
	for _, u := range uses {
		mistake, err := n.project.holds(ctx, n.lock, u)
		problems.Add(errors.Join(mistake.Err(), err))
	}
	return problems.Err()
}

// checkRefs refuses to move a pin that nothing uses.
func (n *pinner) checkRefs(uses []use) error {
	var used []string
	for _, u := range uses {
		used = append(used, u.Ref)
	}
	slices.Sort(used)
	used = slices.Compact(used)

	for _, ref := range n.opts.Refs {
		if !slices.Contains(used, lockfile.Normalize(ref)) {
			return fmt.Errorf("no Dockerfile uses %s (%s)", ref, problem.Hint(ref, used))
		}
	}
	return nil
}

func (n *pinner) add(ctx context.Context, u use) error {
	_, err := n.added.do(u.Ref, func() (struct{}, error) { return struct{}{}, n.keepOrFetch(ctx, u) })
	return err
}

func (n *pinner) keepOrFetch(ctx context.Context, u use) error {
	if _, done := n.lock.Get(u.Ref); done {
		return nil
	}

	old := n.project.pins.Lock
	key, keep := old.Governing(u.Ref)
	keep = keep && !n.moves(u.Ref)
	if keep && key != u.Ref {
		// The Dockerfile has a digest of its own. The old pin stays only if it vouches for that.
		mistake, err := n.project.holds(ctx, old, u)
		if err != nil {
			return err
		}
		keep = mistake == nil
	}
	if keep {
		entry, _ := old.Get(key)
		n.lock.Set(key, entry)
		return nil
	}

	entry, err := pins.Resolver{Registry: n.project.registry}.Pin(ctx, u.Ref)
	if err != nil {
		return problem.At(u.file, u.Line, "%v", err)
	}
	n.lock.Set(u.Ref, entry)
	return nil
}

func (n *pinner) moves(ref string) bool {
	isRef := func(asked string) bool { return lockfile.Normalize(asked) == ref }
	return n.opts.Update && (len(n.opts.Refs) == 0 || slices.ContainsFunc(n.opts.Refs, isRef))
}
