package steps

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/output/phrase"
)

// reachesInPiece sets how much of a log is redacted at a time, which is half a megabyte as a rule. Finding a safe cut
// costs a few times the redactor's reach in extra work, and a piece this large makes up for that.
const reachesInPiece = 32

// log is what one node printed. Its end is in memory, and all before that is in the spool, redacted.
type log struct {
	redactor *secrets.Redactor
	spool    *spool

	spooled []*io.SectionReader
	// recent is not yet redacted. It is only ever appended to or replaced, so the display can hold on to it.
	recent []byte
}

func (l *log) empty() bool { return len(l.spooled) == 0 && len(l.recent) == 0 }

func (l *log) append(output []byte) {
	piece := reachesInPiece * l.redactor.Reach()

	for len(output) > 0 {
		n := min(len(output), piece-len(l.recent))
		l.recent = append(l.recent, output[:n]...)
		output = output[n:]

		if len(l.recent) == piece {
			l.spill()
		}
	}
}

// spill moves the start of the recent output to the spool. It keeps back an end in which a secret may have begun.
func (l *log) spill() {
	text := string(l.recent)
	cut := l.redactor.SafeCut(text)

	if section, ok := l.spool.add(l.redactor.Redact(text[:cut])); ok {
		l.spooled = append(l.spooled, section)
	}
	l.recent = append(make([]byte, 0, len(text)), text[cut:]...)
}

// lastLine gives a function for the display, which calls it far less often than a step can print.
func (l *log) lastLine() func() string {
	redactor := l.redactor
	recent := l.recent[max(0, len(l.recent)-redactor.Reach()):]
	whole := len(l.spooled) == 0 && len(recent) == len(l.recent)

	return func() string {
		// Only whole lines are shown, since half of a secret could not be recognised.
		lines := recent[:bytes.LastIndexByte(recent, '\n')+1]
		if !whole {
			lines = lines[bytes.IndexByte(lines, '\n')+1:]
		}
		return phrase.Tail(redactor.Redact(string(lines)), 1)
	}
}

// end gives what is not in the spool, redacted.
func (l *log) end() string {
	text, _ := helper.CutTrailer(string(l.recent))
	return l.redactor.Redact(text)
}

// tail gives the whole of a short log, and about the last half megabyte of a long one.
func (l *log) tail() string {
	var text strings.Builder
	if len(l.spooled) > 0 {
		_ = copySection(&text, l.spooled[len(l.spooled)-1]) // writeTo reports a spool that cannot be read
	}
	return text.String() + l.end()
}

// writeTo ends the log with a line break, if the step did not.
func (l *log) writeTo(w io.Writer) error {
	for _, section := range l.spooled {
		if err := copySection(w, section); err != nil {
			return err
		}
	}

	end := l.end()
	if end == "" {
		return nil
	}
	_, err := io.WriteString(w, strings.TrimSuffix(end, "\n")+"\n")
	return err
}

func copySection(w io.Writer, section *io.SectionReader) error {
	_, err := io.Copy(w, io.NewSectionReader(section.Outer()))
	return err
}

// spool is the temporary file that a build's long logs share. It is made when it is first needed.
type spool struct {
	tempDir func() (string, error)

	dir  string
	file *os.File
	size int64
	err  error // the first failure, after which nothing more is written
}

// add reports false if the text could not be kept.
func (s *spool) add(text string) (*io.SectionReader, bool) {
	if s.file == nil && s.err == nil {
		s.err = s.create()
	}
	if s.err == nil {
		_, s.err = s.file.WriteString(text)
	}
	if s.err != nil {
		return nil, false
	}

	section := io.NewSectionReader(s.file, s.size, int64(len(text)))
	s.size += int64(len(text))
	return section, true
}

func (s *spool) create() (err error) {
	s.dir, err = s.tempDir()
	if err != nil {
		return err
	}

	s.file, err = os.Create(filepath.Join(s.dir, "log"))
	return err
}

func (s *spool) close() error {
	if s.file != nil {
		_ = s.file.Close() // its content is about to go
	}
	return os.RemoveAll(s.dir)
}
