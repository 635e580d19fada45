package helper

import (
	"io"
	"os"
	"slices"
	"sync"
)

// capture keeps the last bytes that are written to a pipe.
type capture struct {
	limit int
	// input is the pipe's end for a command. ended is closed when no process has that end any more.
	input *os.File
	ended chan struct{}

	mu    sync.Mutex
	data  []byte
	total int
}

func newCapture(limit int) (*capture, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}

	c := &capture{limit: limit, input: input, ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		defer output.Close()
		_, _ = io.Copy(c, output) // neither end can fail
	}()
	return c, nil
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.total += len(p)
	c.data = append(c.data, p...)
	if len(c.data)/2 > c.limit {
		c.data = append(c.data[:0], c.data[len(c.data)-c.limit:]...)
	}
	return len(p), nil
}

func (c *capture) snapshot() (data []byte, truncated bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.data[max(0, len(c.data)-c.limit):]), c.total > c.limit
}
