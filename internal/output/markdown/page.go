package markdown

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
)

// page is a document in parts that are each well-formed, so that it can be cut between any two.
type page struct {
	verbose bool
	cuts    phrase.Cuts

	verdict string
	// The failures come first, and are the last to be cut.
	failures []*block
	rest     []*block
}

// block is a title, and rows such as those of a table. Either may be missing.
type block struct {
	title string
	// The rows are only valid between open and close, such as the fences around code.
	open, close string
	rows        []string
	// The nouns name the title and a row in the notice of what was cut.
	titleNoun, rowNoun string

	// How much of the block fits on the page.
	titleKept bool
	keptRows  int
}

// previewRows is what every failure gets before any gets more, so that one long failure cannot crowd out the others.
const previewRows = 8

func (p *page) addFailures(blocks ...*block) { p.failures = append(p.failures, blocks...) }

func (p *page) add(blocks ...*block) { p.rest = append(p.rest, blocks...) }

// fit gives the most that fits in limit bytes, or else the shortest form that there is.
func (p *page) fit(limit int) string {
	heading := "### " + p.verdict + "\n\n"
	room := limit - len(heading)
	if p.size() > room {
		// With nothing kept yet, the notice is as long as it can get.
		room -= len(p.notice())
	}

	if room < 0 {
		status, _, _ := strings.Cut(p.verdict, " ")
		return "**" + status + "** (the rest was cut)\n"
	}

	p.fill(room)
	return heading + p.keptText() + p.notice()
}

// fill chooses what to keep, in order of importance, until something does not fit.
func (p *page) fill(room int) {
	rounds := []struct {
		blocks []*block
		rows   int
	}{
		{p.failures, 0},
		{p.failures, previewRows},
		{p.failures, math.MaxInt},
		{p.rest, math.MaxInt},
	}

	for _, round := range rounds {
		if !keep(round.blocks, round.rows, &room) {
			return
		}
	}
}

func (p *page) keptText() string {
	var out strings.Builder
	for _, b := range p.blocks() {
		if b.titleKept {
			out.WriteString(b.title)
		}
		if b.keptRows > 0 {
			out.WriteString(b.open + strings.Join(b.rows[:b.keptRows], "") + b.close)
		}
	}
	return out.String()
}

func (p *page) blocks() []*block { return slices.Concat(p.failures, p.rest) }

func (p *page) size() int {
	size := 0
	for _, b := range p.blocks() {
		size += len(b.title)
		for i := range b.rows {
			size += b.cost(i)
		}
	}
	return size
}

// cost charges the first row for the syntax around all of them.
func (b *block) cost(row int) int {
	if row == 0 {
		return len(b.open) + len(b.rows[0]) + len(b.close)
	}
	return len(b.rows[row])
}

// keep takes each block's title and first rows out of room. It stops at the first that does not fit, since a later
// table could otherwise end up under the heading of another image.
func keep(blocks []*block, rows int, room *int) bool {
	for _, b := range blocks {
		if !b.titleKept {
			if len(b.title) > *room {
				return false
			}
			*room -= len(b.title)
			b.titleKept = true
		}

		for b.keptRows < min(rows, len(b.rows)) {
			cost := b.cost(b.keptRows)
			if cost > *room {
				return false
			}
			*room -= cost
			b.keptRows++
		}
	}
	return true
}

// notice says what was cut. It is empty if all was kept.
func (p *page) notice() string {
	var nouns []string // in the order of the page
	cut := map[string]int{}
	count := func(noun string, n int) {
		if n > 0 && cut[noun] == 0 {
			nouns = append(nouns, noun)
		}
		cut[noun] += n
	}

	for _, b := range p.blocks() {
		if !b.titleKept && b.title != "" {
			count(b.titleNoun, 1)
		}
		count(b.rowNoun, len(b.rows)-b.keptRows)
	}
	if len(nouns) == 0 {
		return ""
	}

	var counts []string
	for _, noun := range nouns {
		counts = append(counts, units.Count(cut[noun], noun))
	}
	return fmt.Sprintf("_Cut to fit: %s. The HTML report has everything._\n", strings.Join(counts, ", "))
}
