package secrets

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"sync"

	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/plan"
)

// Ledger decides when a step that mounts a secret may come from the engine's cache.
//
// A secret's value is no part of a cache key, since a CI token changes with every job. So a cached layer may hold an
// earlier value, which nobody can look for any more. Such a layer is safe in two cases: a build of it has been searched
// and found clean, or it was made with today's value, and so will be searched properly now. In any other case the step
// gets a new salt, which is a random text in its cache key, and runs again.
//
// One Ledger serves all the builds of a run.
type Ledger struct {
	cache *blobcache.Store

	mu     sync.Mutex
	issued map[string]bool // the salts that were made in this run
}

// NewLedger keeps its records in the cache.
func NewLedger(cache *blobcache.Store) *Ledger {
	return &Ledger{cache: cache, issued: map[string]bool{}}
}

// Build is one attempt to build an image.
type Build struct {
	// Name tells the image and platform from others.
	Name   string
	Flow   *Flow
	Values map[string][]byte
	// MountRoot is the engine's folder for Layerproof's mounts.
	MountRoot string
	// Rebuild runs every step that mounts a secret again.
	Rebuild bool
}

// generation is the record of what a step's cached results were made with, whichever image they were made for.
type generation struct {
	Salt string
	// Values is the fingerprint of the secrets. It is empty if there were several sets of them.
	Values string
}

// clearance is the record of whether a step's last build for one image was found clean.
type clearance struct {
	Salt  string
	Clean bool
}

// Entry is a build that has begun. Its steps count as unchecked until Clean is called, so a build that fails at a later
// step, or is killed, vouches for nothing.
type Entry struct {
	ledger *Ledger
	steps  []saltedStep
}

type saltedStep struct {
	reader       *reader
	salt         string
	clearanceKey string
}

// Begin salts the steps of the build's plan that need it.
func (l *Ledger) Begin(b Build) (*Entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()

	entry := &Entry{ledger: l}
	for _, r := range b.Flow.readers {
		key := fmt.Sprintf("secret clearance %q %s %q", b.Name, r.identity(), b.Flow.route(r))

		salt, err := l.chooseSalt(b, r, key)
		if err != nil {
			return nil, err
		}
		entry.steps = append(entry.steps, saltedStep{reader: r, salt: salt, clearanceKey: key})

		// Ignoring the engine's cache would also empty the step's cache mounts, and Dagger has no way to.
		if salt != "" {
			r.node.MountFile(path.Join(b.MountRoot, "rerun/salt"), []byte(salt))
		}
	}
	return entry, entry.record(false)
}

// chooseSalt gives the salt of a build that was found clean, or else one that has only been used with today's values.
func (l *Ledger) chooseSalt(b Build, r *reader, clearanceKey string) (string, error) {
	values, err := r.fingerprint(b.Values)
	if err != nil {
		return "", err
	}

	// A step starts with no salt, so that a new machine can use a cache that was exported on another.
	var current generation
	if !l.cache.Load(r.generationKey(), &current) {
		current = generation{Values: values}
	}

	var last clearance
	if !b.Rebuild && l.cache.Load(clearanceKey, &last) && last.Clean {
		if current.Salt == last.Salt && current.Values != values {
			current.Values = ""
		}
		return last.Salt, l.cache.Save(r.generationKey(), current)
	}

	// Images that share the step rebuild it once between them.
	if current.Values != values || b.Rebuild && !l.issued[current.Salt] {
		current = generation{Salt: rand.Text(), Values: values}
		l.issued[current.Salt] = true
	}
	return current.Salt, l.cache.Save(r.generationKey(), current)
}

// Clean notes that the image was searched, and holds no secret.
func (e *Entry) Clean() error { return e.record(true) }

func (e *Entry) record(clean bool) error {
	for _, s := range e.steps {
		if err := e.ledger.cache.Save(s.clearanceKey, clearance{Salt: s.salt, Clean: clean}); err != nil {
			return err
		}
	}
	return nil
}

// Leak is a secret that was found in the layer of a node.
type Leak struct {
	Node *plan.Node
	ID   string
}

// Leaked has the steps that the leaks came from run again next time. The build's other steps are cleared.
func (e *Entry) Leaked(leaks []Leak) error {
	e.ledger.mu.Lock()
	defer e.ledger.mu.Unlock()

	for _, s := range e.steps {
		var err error
		if s.reader.caused(leaks) {
			err = e.ledger.cache.Save(s.reader.generationKey(), generation{Salt: s.salt})
		} else {
			err = e.ledger.cache.Save(s.clearanceKey, clearance{Salt: s.salt, Clean: true})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) caused(leaks []Leak) bool {
	for _, leak := range leaks {
		if r.shows(leak.Node, leak.ID) {
			return true
		}
	}
	return false
}

// identity is the same for any two steps that an engine could take for one, whatever their images are called.
func (r *reader) identity() string {
	return fmt.Sprintf("%q %q", r.node.Command(), r.ids)
}

func (r *reader) generationKey() string { return "secret generation " + r.identity() }

// fingerprint tells one set of values from another. It is slow to compute and short, so that it is of little use for
// guessing a password.
func (r *reader) fingerprint(values map[string][]byte) (string, error) {
	const rounds, length = 50_000, 8

	var text []byte
	for _, id := range r.ids {
		text = fmt.Appendf(text, "%q", values[id])
	}

	sum, err := pbkdf2.Key(sha256.New, string(text), []byte(r.identity()), rounds, length)
	return hex.EncodeToString(sum), err
}

// route lists the instructions by which what a reader wrote can reach the image. Only layers that ship are searched,
// so a clean build says nothing about another route.
func (f *Flow) route(r *reader) []string {
	ships := map[*plan.Node]bool{}
	for n := f.plan.Root; n != nil; n = n.Parent() {
		ships[n] = true
	}

	route := []string{fmt.Sprint("ships: ", ships[r.node])}
	for _, n := range f.plan.Nodes() {
		carries := r.sees[n] || r.holds[n] && !ships[n]
		if carries && len(n.Steps) > 0 {
			route = append(route, n.Steps[0].Instruction)
		}
	}
	return route
}
