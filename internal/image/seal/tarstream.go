package seal

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"time"
)

// pipeTar gives the tar stream that write writes. Closing it ends the writing, and waits until that has ended.
func pipeTar(write func(*tar.Writer) error) io.ReadCloser {
	r, w := io.Pipe()
	done := make(chan struct{})

	go func() {
		defer close(done)
		w.CloseWithError(writeTar(w, write))
	}()
	return tarPipe{PipeReader: r, done: done}
}

func writeTar(w io.Writer, write func(*tar.Writer) error) error {
	buffered := bufio.NewWriterSize(w, streamBuffer)
	tw := tar.NewWriter(buffered)
	if err := write(tw); err != nil {
		return err
	}
	return errors.Join(tw.Close(), buffered.Flush())
}

type tarPipe struct {
	*io.PipeReader
	done chan struct{}
}

func (p tarPipe) Close() error {
	err := p.PipeReader.Close()
	<-p.done
	return err
}

// copyEntries copies a tar stream, and lets edit change each header.
func copyEntries(tw *tar.Writer, stream io.Reader, edit func(*tar.Header)) error {
	tr := tar.NewReader(stream)
	buf := make([]byte, 128<<10)

	for {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			// A verifying reader gives its verdict only at the very end.
			_, err = io.Copy(io.Discard, stream)
			return err
		}
		if err != nil {
			return err
		}

		edit(h)
		if err := tw.WriteHeader(h); err != nil {
			return err
		}
		if _, err := io.CopyBuffer(tw, tr, buf); err != nil {
			return err
		}
	}
}

// clamp gives a layer in which no time is later than the epoch, and which has no other trace of when it was made.
func clamp(stream io.Reader, epoch time.Time) io.ReadCloser {
	clampHeader := func(h *tar.Header) {
		h.ModTime = h.ModTime.Truncate(time.Second)
		if h.ModTime.After(epoch) {
			h.ModTime = epoch
		}

		h.AccessTime = time.Time{}
		h.ChangeTime = time.Time{}
		h.Format = tar.FormatUnknown // the old format may have been chosen only to hold those times
	}

	return pipeTar(func(tw *tar.Writer) error { return copyEntries(tw, stream, clampHeader) })
}
