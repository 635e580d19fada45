package secretscan

import (
	"path"
	"strings"
)

// window is how much a Scanner gathers before it looks.
const window = 64 << 10

// Scanner looks at a file's content as it is written.
type Scanner struct {
	credentials *credentialsFile // nil for any other file
	ignored     bool

	pending []byte
	from    int // of what in pending has not been looked at
	kind    string
}

// NewScanner prepares for the file at a path.
func NewScanner(file string) *Scanner {
	return &Scanner{
		credentials: credentialsFileAt(file),
		// GnuTLS has the keys of its self-tests compiled in, and is in most images.
		ignored: strings.HasPrefix(path.Base(file), "libgnutls.so"),
	}
}

// Write never fails.
func (s *Scanner) Write(p []byte) (int, error) {
	if s.kind != "" || s.ignored {
		return len(p), nil
	}

	s.pending = append(s.pending, p...)
	if len(s.pending) < window {
		return len(p), nil
	}

	// A secret that starts in the last bytes may end in the next write.
	undecided := len(s.pending) - reach
	s.look(undecided)
	s.pending = append(s.pending[:0], s.pending[undecided-lookBehind:]...)
	s.from = lookBehind
	return len(p), nil
}

func (s *Scanner) look(to int) {
	if token, found := findToken(s.pending, s.from, to); found {
		s.kind = token.kind
	} else if s.credentials != nil && s.credentials.holdsSecret(s.pending) {
		s.kind = "a credentials file"
	}
}

// Found gives the kind of the first secret in what was written, or "".
func (s *Scanner) Found() string {
	if s.kind == "" {
		s.look(len(s.pending))
	}
	return s.kind
}
