package secretscan

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// reach is how far a secret's pattern may look from its start.
const reach = 512

// prefixIndex finds every format in one pass. A pattern runs only where its prefix stands, which is many times quicker
// than to run each over the whole text.
type prefixIndex struct {
	// occupied says which hashes have candidates. It is apart from them so that it fits in the processor's cache.
	occupied   [1 << 16]bool
	candidates map[uint16][]candidate
}

type candidate struct {
	kind   string
	prefix []byte
	match  matcher
}

var allFormats = sync.OnceValue(func() *prefixIndex {
	index := &prefixIndex{candidates: map[uint16][]candidate{}}
	for _, f := range ownFormats {
		index.add(f, prefixesOf(f.pattern))
	}
	for _, f := range gitleaksFormats() {
		index.add(f, slices.DeleteFunc(prefixesOf(f.pattern), isUnused))
	}
	return index
})

func (x *prefixIndex) add(f format, prefixes []string) {
	match := f.matcher()
	for _, prefix := range prefixes {
		key := hashStart([]byte(prefix + " "))
		x.occupied[key] = true
		x.candidates[key] = append(x.candidates[key], candidate{f.kind, []byte(prefix), match})
	}
}

// hashStart hashes the first shortestPrefix bytes. It reads one more, so that a single load gets them.
func hashStart(text []byte) uint16 {
	const goldenRatio = 0x9e3779b1
	return uint16((binary.LittleEndian.Uint32(text) << 8) * goldenRatio >> 16)
}

// findToken gives the first secret of a known format that starts within data[from:to].
func findToken(data []byte, from, to int) (span, bool) {
	index := allFormats()
	to = min(to, len(data)-shortestPrefix)

	for at := from; at < to; at++ {
		at += index.skip(data[at : to+shortestPrefix])
		if at == to || isWithinWord(data, at) {
			continue
		}

		text := data[at:min(at+reach, len(data))]
		for _, c := range index.candidates[hashStart(text)] {
			if !bytes.HasPrefix(text, c.prefix) {
				continue
			}
			if length := c.match(text); length > 0 {
				return span{at, at + length, c.kind}, true
			}
		}
	}
	return span{}, false
}

// skip counts the bytes before the first that may start a prefix. Nearly all of a scan's time is spent here.
func (x *prefixIndex) skip(text []byte) int {
	at := 0
	for ; at+4 <= len(text); at++ {
		if x.occupied[hashStart(text[at:at+4])] {
			break
		}
	}
	return at
}

// lookBehind is how many bytes before a prefix isWithinWord reads.
const lookBehind = 2

// isWithinWord tells where a prefix is chance, as in base64. An escape such as \n is no part of a word.
func isWithinWord(data []byte, at int) bool {
	if at == 0 || !isAlphanumeric(data[at-1]) {
		return false
	}
	return at < lookBehind || data[at-lookBehind] != '\\'
}

func isAlphanumeric(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}

// tokenTail is what may be left of a token that is longer than its pattern asks for.
var tokenTail = regexp.MustCompile(`^(?:[\w+/=-]|\.[\w-])*`)

// tokensIn gives each secret of a known format, to its very end.
func tokensIn(text string) []span {
	data := []byte(text)

	var tokens []span
	for from := 0; ; {
		token, found := findToken(data, from, len(data))
		if !found {
			return tokens
		}

		if token.kind == privateKey {
			token = keyBody(text, token.start)
			token.kind = privateKey
		} else {
			token.end += len(tokenTail.Find(data[token.end:]))
		}
		tokens = append(tokens, token)
		from = token.end
	}
}

const dashes = "-----"

// keyBody gives all from the end of a key's header to its last line, or to the end of a text that was cut before that.
func keyBody(text string, header int) span {
	start := header + strings.Index(text[header:], dashes) + len(dashes)

	length := strings.Index(text[start:], dashes+"END")
	if length < 0 {
		return span{start: start, end: len(text)}
	}
	return span{start: start, end: start + length}
}
