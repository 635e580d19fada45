package cacheservice

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/blobcache"
)

const (
	bearer     = "Bearer "
	bufferSize = 256 << 10
)

// direct ignores the proxy variables, which Dagger gives every container.
var direct = &http.Transport{MaxIdleConnsPerHost: 16, ReadBufferSize: bufferSize, WriteBufferSize: bufferSize}

// Client is the module's way to the service's blob cache, and to receive images through the service.
type Client struct {
	token   string
	address func() (string, error)
}

var _ blobcache.Storage = (*Client)(nil)

// NewClient calls start when the service is first needed. That gives the address of one that takes the token, or soon will.
func NewClient(start func(token string) (string, error)) *Client {
	c := &Client{token: rand.Text()}
	c.address = sync.OnceValues(func() (string, error) {
		address, err := start(c.token)
		if err == nil {
			err = c.waitUntilReady(address)
		}
		if err != nil {
			return "", fmt.Errorf("start the service that keeps Layerproof's cache: %w", err)
		}
		return address, nil
	})
	return c
}

// Start starts the service before it is needed.
func (c *Client) Start() error {
	_, err := c.address()
	return err
}

// waitUntilReady is patient, since the service trims its cache before it listens, and may have a great deal to remove.
func (c *Client) waitUntilReady(address string) error {
	deadline := time.Now().Add(2 * time.Minute)
	pause := 2 * time.Millisecond

	for {
		body, err := c.send(context.Background(), http.MethodGet, address+"/ready", nil)
		if err == nil {
			return body.Close()
		}
		if time.Now().After(deadline) {
			return err
		}

		time.Sleep(pause)
		pause += pause / 4
	}
}

// send makes a request to a host and path, and turns any status but 200 into an error.
func (c *Client) send(ctx context.Context, method, location string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+location, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", bearer+c.token)

	response, err := direct.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("reach Layerproof's cache: %w", err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()

	if response.StatusCode == http.StatusInsufficientStorage {
		return nil, fmt.Errorf("write to Layerproof's cache on the engine: %w", syscall.ENOSPC)
	}
	text, _ := io.ReadAll(response.Body) // a part of it is better than none
	return nil, errors.New(strings.TrimSpace(string(text)))
}

// open starts the service if need be, and gives the answer to a request as a stream.
func (c *Client) open(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	address, err := c.address()
	if err != nil {
		return nil, err
	}
	return c.send(ctx, method, address+path, body)
}

// ask gives the whole answer to a request.
func (c *Client) ask(method, path string, body io.Reader) ([]byte, error) {
	answer, err := c.open(context.Background(), method, path, body)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(answer)
}

// Put implements blobcache.Storage.
func (c *Client) Put(write func(io.Writer) error) (desc ocispec.Descriptor, err error) {
	out, in := io.Pipe()
	sent := make(chan error, 1)

	go func() {
		answer, err := c.ask(http.MethodPost, "/blobs", io.NopCloser(out))
		if err == nil {
			err = json.Unmarshal(answer, &desc)
		}
		out.CloseWithError(err)
		sent <- err
	}()

	buffered := bufio.NewWriterSize(in, bufferSize)
	err = write(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	in.CloseWithError(err)

	sendErr := <-sent // desc is set by now
	err = cmp.Or(err, sendErr)
	return desc, err
}

// Has implements blobcache.Storage.
func (c *Client) Has(blob digest.Digest) bool {
	_, err := c.ask(http.MethodHead, "/blobs/"+blob.String(), nil)
	return err == nil
}

// Blobs implements blobcache.Storage.
func (c *Client) Blobs(ctx context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, "/blobs/"+desc.Digest.String(), nil)
}

// Remove implements blobcache.Storage.
func (c *Client) Remove(blob digest.Digest) error {
	_, err := c.ask(http.MethodDelete, "/blobs/"+blob.String(), nil)
	return err
}

// PutRecord implements blobcache.Storage.
func (c *Client) PutRecord(name digest.Digest, data []byte) error {
	_, err := c.ask(http.MethodPut, "/records/"+name.String(), bytes.NewReader(data))
	return err
}

// Record implements blobcache.Storage.
func (c *Client) Record(name digest.Digest) ([]byte, bool) {
	data, err := c.ask(http.MethodGet, "/records/"+name.String(), nil)
	return data, err == nil
}

// Clear implements blobcache.Storage.
func (c *Client) Clear() (freed int64, err error) {
	answer, err := c.ask(http.MethodPost, "/clear", nil)
	if err != nil {
		return 0, err
	}

	err = json.Unmarshal(answer, &freed)
	return freed, err
}
