package secretscan

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
)

// shortestPrefix is the length below which a prefix is chance. It is also how many bytes the search looks up at a time.
const shortestPrefix = 3

// prefixesOf gives the fixed texts that a pattern's matches start with. A generic pattern, such as one for any value
// near the word "key", has none. An alternative without one is left out.
func prefixesOf(pattern string) []string {
	// Issuers write a prefix in one case, which the parser would forget.
	parsed, err := syntax.Parse(strings.TrimPrefix(pattern, "(?i)"), syntax.Perl)
	if err != nil {
		panic(fmt.Errorf("the rules that are compiled in: %w", err))
	}

	var prefixes []string
	for _, start := range startsOf(parsed) {
		if len(start.text) >= shortestPrefix {
			prefixes = append(prefixes, start.text)
		}
	}
	slices.Sort(prefixes)
	return slices.Compact(prefixes)
}

// A start is one way in which a part of a pattern can begin.
type start struct {
	text string
	// whole is set if the text is all that the part matches, so that the next part can add to it.
	whole bool
}

func startsOf(part *syntax.Regexp) []start {
	switch part.Op {
	case syntax.OpEmptyMatch, syntax.OpWordBoundary:
		return []start{{whole: true}}
	case syntax.OpLiteral:
		if part.Flags&syntax.FoldCase == 0 {
			return []start{{string(part.Rune), true}}
		}
	case syntax.OpCharClass:
		return startsOfClass(part.Rune)
	case syntax.OpCapture:
		return startsOf(part.Sub[0])
	case syntax.OpQuest:
		return append(startsOf(part.Sub[0]), start{whole: true})
	case syntax.OpAlternate:
		var starts []start
		for _, alternative := range part.Sub {
			starts = append(starts, startsOf(alternative)...)
		}
		return starts
	case syntax.OpConcat:
		return startsOfSequence(part.Sub)
	}
	return []start{{}}
}

// startsOfClass spells out a small class, such as that of xox[bp]. The ranges are pairs of a first and a last character.
func startsOfClass(ranges []rune) []start {
	const most = 4

	var starts []start
	for bounds := range slices.Chunk(ranges, 2) {
		for r := bounds[0]; r <= bounds[1]; r++ {
			if len(starts) == most {
				return []start{{}}
			}
			starts = append(starts, start{string(r), true})
		}
	}
	return starts
}

func startsOfSequence(parts []*syntax.Regexp) []start {
	if len(parts) == 0 {
		return []start{{whole: true}}
	}

	var starts []start
	for _, first := range startsOf(parts[0]) {
		if !first.whole {
			starts = append(starts, first)
			continue
		}
		for _, rest := range startsOfSequence(parts[1:]) {
			starts = append(starts, start{first.text + rest.text, rest.whole})
		}
	}
	return starts
}
