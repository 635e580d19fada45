package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project/lockfile"
	"github.com/layerproof/layerproof/report"
)

// pinUse is a line that needs an image from a registry.
type pinUse struct {
	ref      string
	platform ocispec.Platform
	file     string
	line     int
}

// CheckPins says whether the lock file matches the Dockerfiles.
func (p *Project) CheckPins(ctx context.Context) (*report.Pins, error) {
	// An image without a pin is reported as that, and its tag is not asked for.
	if err := p.survey(ctx, p.triggersUnder(pins.Resolver{Lock: p.pins.Lock, Locked: true})); err != nil {
		return nil, err
	}
	if len(p.problems) > 0 {
		return nil, p.problems
	}

	uses, overridden := p.registryUses()
	stale, err := p.stalePins(ctx, uses, overridden)
	return &report.Pins{
		Version: report.Version,
		Project: p.Title,
		Passed:  len(stale) == 0,
		Pinned:  pinned(p.pins.Lock),
		Changes: []report.Change{},
		Stale:   stale,
	}, err
}

// WritePins writes the lock file. With update it moves the pins in refs, or all if that is empty.
func (p *Project) WritePins(ctx context.Context, update bool, refs []string) (*report.Pins, error) {
	next := &pinner{project: p, update: update, refs: refs, lock: &lockfile.Lock{}}
	if err := p.survey(ctx, next.triggersOf); err != nil {
		return nil, err
	}
	if len(p.problems) > 0 {
		return nil, p.problems
	}
	if err := next.pinAll(ctx); err != nil {
		return nil, err
	}

	result := &report.Pins{Version: report.Version, Project: p.Title, Passed: true, Pinned: pinned(next.lock)}
	result.Changes = diff.Values(pinned(p.pins.Lock), result.Pinned)
	return result, workspace.ReplaceFile(p.Spec.Abs(lockfile.File), func(out io.Writer) error {
		_, err := out.Write(next.lock.Text())
		return err
	})
}

// pinned gives the digest that each reference is pinned to.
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
func (p *Project) registryUses() ([]pinUse, *lockfile.Lock) {
	var uses []pinUse
	lock := &lockfile.Lock{}
	for _, t := range p.Targets {
		for _, u := range t.outline.Uses {
			s, _ := p.standInFor(t.Spec, u.Ref)
			if key, ok := p.pins.Lock.Governing(s.replaces); ok && s.replaces != "" {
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
func (p *Project) registryUse(t *Target, u plan.Use) (pinUse, bool) {
	s, replaced := p.standInFor(t.Spec, u.Ref)
	if s.local || p.baseImage(t.Spec, u.Ref) != nil {
		return pinUse{}, false
	}

	if replaced {
		u.Ref = s.ref
	}
	return pinUse{ref: u.Ref, platform: u.Platform, file: t.input.File, line: u.Line}, true
}

// checkPin gives the mistake in a lock's pin for a use. The error is for a registry that could not say.
func (p *Project) checkPin(ctx context.Context, lock *lockfile.Lock, u pinUse) (problem.List, error) {
	if _, ok := lock.Governing(u.ref); !ok {
		return problem.At(u.file, u.line, "%s is not in %s; run `layerproof pin`", u.ref, lockfile.File), nil
	}

	_, err := pins.Resolver{Registry: p.ws.Registry, Lock: lock, Locked: true}.Resolve(ctx, u.ref, u.platform)
	if err == nil {
		return nil, nil
	}

	mistake := problem.At(u.file, u.line, "%v", err)
	if _, unread := errors.AsType[pins.UnreadError](err); unread {
		return nil, mistake
	}
	return mistake, nil
}

func (p *Project) stalePins(ctx context.Context, uses []pinUse, overridden *lockfile.Lock) (stale problem.List, err error) {
	used := overridden.Refs()
	for _, u := range uses {
		mistake, err := p.checkPin(ctx, p.pins.Lock, u)
		if err != nil {
			return nil, err
		}
		key, _ := p.pins.Lock.Governing(u.ref)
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
	project *Project
	update  bool
	refs    []string
	lock    *lockfile.Lock
	// added has the outcome for each reference, so that a registry that does not answer is waited for once.
	added workspace.Memo[struct{}]
}

// triggersOf pins a base before it reads its triggers, since they must be those of the image that the lock will name.
func (n *pinner) triggersOf(ctx context.Context, t *Target, base plan.Use) []string {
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
		mistake, err := n.project.checkPin(ctx, n.lock, u)
		problems.Add(errors.Join(mistake.Err(), err))
	}
	return problems.Err()
}

// checkRefs refuses to move a pin that nothing uses.
func (n *pinner) checkRefs(uses []pinUse) error {
	var used []string
	for _, u := range uses {
		used = append(used, u.ref)
	}
	slices.Sort(used)
	used = slices.Compact(used)

	for _, ref := range n.refs {
		if !slices.Contains(used, lockfile.Normalize(ref)) {
			return fmt.Errorf("no Dockerfile uses %s (%s)", ref, problem.Hint(ref, used))
		}
	}
	return nil
}

func (n *pinner) add(ctx context.Context, u pinUse) error {
	_, err := n.added.Do(u.ref, func() (struct{}, error) { return struct{}{}, n.keepOrFetch(ctx, u) })
	return err
}

func (n *pinner) keepOrFetch(ctx context.Context, u pinUse) error {
	if _, done := n.lock.Get(u.ref); done {
		return nil
	}

	old := n.project.pins.Lock
	key, keep := old.Governing(u.ref)
	keep = keep && !n.moves(u.ref)
	if keep && key != u.ref {
		// The Dockerfile has a digest of its own. The old pin stays only if it vouches for that.
		mistake, err := n.project.checkPin(ctx, old, u)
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

	entry, err := pins.Resolver{Registry: n.project.ws.Registry}.Pin(ctx, u.ref)
	if err != nil {
		return problem.At(u.file, u.line, "%v", err)
	}
	n.lock.Set(u.ref, entry)
	return nil
}

func (n *pinner) moves(ref string) bool {
	isRef := func(asked string) bool { return lockfile.Normalize(asked) == ref }
	return n.update && (len(n.refs) == 0 || slices.ContainsFunc(n.refs, isRef))
}
