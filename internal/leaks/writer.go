package leaks

import (
	"bytes"
	"io"
)

// mostHeld bounds what a Writer holds back. The largest private keys are a few times smaller.
const mostHeld = 64 << 10

// Writer is Redact for a stream, such as a step's log.
type Writer struct {
	to   io.Writer
	held []byte
}

// NewWriter gives a Writer that passes on whole lines. It holds back a private key until its last line has come.
func NewWriter(to io.Writer) *Writer { return &Writer{to: to} }

func (w *Writer) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	return len(p), w.pass(w.decided())
}

// Close passes on what is held back. It does not close the writer beneath.
func (w *Writer) Close() error { return w.pass(len(w.held)) }

// decided counts the held bytes that no later write can turn into a secret.
func (w *Writer) decided() int {
	end := bytes.LastIndexByte(w.held, '\n') + 1

	header := bytes.LastIndex(w.held[:end], []byte(dashes+"BEGIN "))
	if header >= 0 && !bytes.Contains(w.held[header:end], []byte(dashes+"END")) {
		end = bytes.LastIndexByte(w.held[:header], '\n') + 1
	}
	if len(w.held)-end <= mostHeld {
		return end
	}

	// A very long line is cut between two words, if it has any near its end.
	recent := len(w.held) - mostHeld/2
	if space := bytes.LastIndexAny(w.held[recent:], " \t\r\n"); space >= 0 {
		return recent + space + 1
	}
	return len(w.held)
}

func (w *Writer) pass(n int) error {
	if n == 0 {
		return nil
	}

	text := Redact(string(w.held[:n]))
	w.held = append(w.held[:0], w.held[n:]...)
	_, err := io.WriteString(w.to, text)
	return err
}
