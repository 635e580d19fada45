package secrets

import (
	"maps"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/plan"
)

// MinLength is the length from which a secret is looked for in layers. A shorter one would be found by chance.
const MinLength = 8

const mask = "***"

// Redactor takes two things out of a text: the values of a build's secrets, and whatever the scanner knows for one.
type Redactor struct {
	values  []string // the longest first, so that a whole value is masked before its lines
	longest int
}

// NewRedactor takes a build's plan, and its secrets by their ids.
func NewRedactor(p *plan.Plan, secrets map[string][]byte) *Redactor {
	r := &Redactor{}
	for _, secret := range secrets {
		r.add(string(secret))
	}

	// After `ENV API_TOKEN value`, a step can print the value without the name by which the scanner knows it.
	variables := map[string]bool{}
	for _, n := range p.Runs() {
		for _, variable := range n.Op.GetExec().Meta.Env {
			variables[variable] = true
		}
	}
	for _, value := range secretscan.SecretValues(slices.Sorted(maps.Keys(variables))) {
		r.add(value)
	}

	slices.SortFunc(r.values, func(a, b string) int { return len(b) - len(a) })
	return r
}

func (r *Redactor) add(secret string) {
	whole := strings.TrimSpace(secret)
	if whole == "" {
		return
	}
	r.values = append(r.values, whole)
	r.longest = max(r.longest, len(whole))

	// A step may print a file of several lines in part, or with a prefix on each.
	for line := range strings.Lines(whole) {
		line = strings.TrimSpace(line)
		if len(line) >= MinLength && line != whole {
			r.values = append(r.values, line)
		}
	}
}

// Redact gives the text with *** in place of each secret.
func (r *Redactor) Redact(text string) string {
	for _, value := range r.values {
		text = strings.ReplaceAll(text, value, mask)
	}
	return secretscan.Redact(text)
}

// Reach is the most bytes that one secret is taken to span.
func (r *Redactor) Reach() int {
	const largeKey = 16 << 10 // an RSA key of 8,192 bits has 6.4 kB
	return max(largeKey, r.longest)
}

// SafeCut gives a place at which a long text can be cut, so that its start can be redacted before its end is known.
// The text must be at least four times as long as Reach.
func (r *Redactor) SafeCut(text string) int {
	reach := r.Reach()
	latest := len(text) - reach

	// A cut is safe if the text around it is redacted alike in two parts and in one. That holds for any format that
	// the scanner knows, also one of several lines.
	const tries = 16
	for i := range tries {
		cut := lineStart(text, latest-i*2*reach/tries)

		before, after := text[max(0, cut-reach):cut], text[cut:cut+reach]
		if r.Redact(before)+r.Redact(after) == r.Redact(before+after) {
			return cut
		}
	}
	return lineStart(text, latest)
}

// lineStart moves a position back to the start of its line, unless that is far away.
func lineStart(text string, at int) int {
	const near = 1 << 10

	if i := strings.LastIndexByte(text[at-near:at], '\n'); i >= 0 {
		return at - near + i + 1
	}
	return at
}
