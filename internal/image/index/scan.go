package index

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"slices"
)

// Options says what a scan does beside listing.
type Options struct {
	Sums bool // hash each regular file
	// Tap, if set, gives a writer that receives a regular file's content.
	Tap func(e *Entry) io.Writer
	// Tally, if set, is shared with the scans of the image's other layers.
	Tally *Tally
}

// Scan lists the entries of an uncompressed layer.
func Scan(r io.Reader, opts Options) ([]Entry, error) {
	s := scanner{opts: opts, buf: make([]byte, 128<<10), sum: sha256.New()}
	tally := cmp.Or(opts.Tally, &Tally{})

	var entries []Entry
	err := Walk(r, func(_ int, e *Entry, content io.Reader) error {
		if e.Type == Regular {
			if err := s.read(e, content); err != nil {
				return err
			}
		}

		entries = append(entries, *e)
		return tally.add(e)
	})
	return entries, err
}

// scanner reads the regular files of one layer. They all share its buffer and its hash.
type scanner struct {
	opts Options
	buf  []byte
	sum  hash.Hash
}

// read notes in an entry what the index keeps of its content.
func (s *scanner) read(e *Entry, content io.Reader) error {
	content, err := e.peekProcessor(content)
	if err != nil {
		return err
	}

	summarise := summariserFor(e)
	if summarise == nil && !s.opts.Sums && s.opts.Tap == nil {
		return nil // the tar reader skips the content, and the holes of a sparse file at no cost
	}

	sink := s.sinkFor(e)
	if summarise == nil {
		_, err = io.CopyBuffer(sink, content, s.buf)
	} else {
		err = s.readSummary(e, io.TeeReader(content, sink), summarise)
	}
	if err != nil {
		return err
	}

	if s.opts.Sums {
		e.extra().Sum = hex.EncodeToString(s.sum.Sum(s.buf[:0]))
	}
	return nil
}

// sinkFor gives the writer that a file's content must pass through.
func (s *scanner) sinkFor(e *Entry) io.Writer {
	s.sum.Reset()

	switch {
	case s.opts.Sums && s.opts.Tap != nil:
		return io.MultiWriter(s.sum, s.opts.Tap(e))
	case s.opts.Sums:
		return s.sum
	case s.opts.Tap != nil:
		return s.opts.Tap(e)
	default:
		return io.Discard
	}
}

func (s *scanner) readSummary(e *Entry, content io.Reader, summarise summariser) error {
	data := slices.Grow(s.buf[:0], int(e.Size))[:e.Size]
	if _, err := io.ReadFull(content, data); err != nil {
		return err
	}

	if summary := summarise(data); summary != "" {
		e.extra().Digest = summary
	}
	return nil
}
