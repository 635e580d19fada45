package phrase

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Cuts has a short form for each of some instructions, made so that those which differ still do.
type Cuts struct {
	width int
	short map[string]string // of those that are too long
}

// leastDifference is how many characters must be left where two instructions part, for a reader to tell them by.
const leastDifference = 10

// hexDigest matches a checksum, which takes up a whole line and tells a reader no more than its start does.
var hexDigest = regexp.MustCompile(`(sha\d+:[0-9a-f]{8})[0-9a-f]{24,}`)

// NewCuts cuts instructions to a number of characters. Each keeps its start, and the places where it parts from others.
func NewCuts(instructions []string, width int) Cuts {
	type entry struct {
		whole string
		text  []rune
	}

	var entries []entry
	for _, whole := range slices.Compact(slices.Sorted(slices.Values(instructions))) {
		text := []rune(whole)
		if len(text) > width {
			text = []rune(hexDigest.ReplaceAllString(whole, "$1…"))
		}
		entries = append(entries, entry{whole: whole, text: text})
	}
	slices.SortFunc(entries, func(a, b entry) int { return slices.Compare(a.text, b.text) })

	shared := make([]int, len(entries)) // how far each starts like the one before it
	for i := 1; i < len(entries); i++ {
		shared[i] = commonPrefix(entries[i-1].text, entries[i].text)
	}

	cuts := Cuts{width: width, short: map[string]string{}}
	for i, e := range entries {
		if utf8.RuneCountInString(e.whole) > width {
			cuts.short[e.whole] = cutAround(e.text, partings(shared, i), width)
		}
	}
	return cuts
}

// Of gives an instruction's short form. One that the cuts were not made for keeps its start.
func (c Cuts) Of(instruction string) string {
	if short, ok := c.short[instruction]; ok {
		return short
	}
	return Shorten(instruction, c.width)
}

// Distinct gives the short form of each instruction, in the same order.
func Distinct(instructions []string, width int) []string {
	cuts := NewCuts(instructions, width)
	short := make([]string, len(instructions))
	for i, instruction := range instructions {
		short[i] = cuts.Of(instruction)
	}
	return short
}

func commonPrefix(a, b []rune) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// partings lists, in order, the places at which the i-th of some sorted texts first differs from any other. Two sorted
// texts share as much as the neighbours between them that share least.
func partings(shared []int, i int) []int {
	var places []int
	before := slices.Clone(shared[1 : i+1])
	slices.Reverse(before)

	for _, outwards := range [][]int{before, shared[i+1:]} {
		least := -1
		for _, n := range outwards {
			if least < 0 || n < least {
				least = n
				places = append(places, n)
			}
		}
	}

	slices.Sort(places)
	return slices.Compact(places)
}

// span is the characters of a text from one place up to another.
type span struct{ from, to int }

// cutAround keeps the start of a text, and as much around each place as fits.
func cutAround(text []rune, places []int, width int) string {
	if len(text) <= width || len(places) == 0 || slices.Max(places) < width-leastDifference {
		return Shorten(string(text), width)
	}

	for reach := width / 3; reach > 0; reach-- {
		spans := spansAround(text, places, reach)

		// Each span is followed by an ellipsis.
		spare := width
		for _, s := range spans {
			spare -= s.to - s.from + 1
		}
		if spare >= 0 {
			return join(text, widen(spans, spare, len(text)))
		}
	}
	return Shorten(string(text), width)
}

// spansAround gives the start of a text, and the word or the part of a path at each place, up to reach on either side.
func spansAround(text []rune, places []int, reach int) []span {
	isBreak := func(at int) bool { return text[at] == ' ' || text[at] == '/' }

	spans := []span{{to: reach}}
	for _, place := range places {
		place = min(place, len(text)-1) // another text may go on where this one ends
		s := span{from: place, to: place + 1}
		for s.from > max(0, place-reach) && !isBreak(s.from) {
			s.from--
		}
		for s.to < min(len(text), place+reach) && !isBreak(s.to) {
			s.to++
		}

		if last := &spans[len(spans)-1]; s.from <= last.to+1 {
			last.to = max(last.to, s.to)
		} else {
			spans = append(spans, s)
		}
	}
	return spans
}

// widen gives the room that is left to the last span, and then to the first.
func widen(spans []span, spare, length int) []span {
	last := &spans[len(spans)-1]
	more := min(spare, length-last.to)
	last.to += more
	spare -= more
	if last.to == length {
		spare++ // no ellipsis follows
	}

	if len(spans) > 1 {
		spans[0].to = min(spans[0].to+spare, spans[1].from-1)
	}
	return spans
}

func join(text []rune, spans []span) string {
	var out strings.Builder
	for _, s := range spans {
		out.WriteString(string(text[s.from:s.to]))
		if s.to < len(text) {
			out.WriteString("…")
		}
	}
	return out.String()
}
