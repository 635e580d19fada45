package registry_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/publish/registry"
)

// limited answers 429 to some requests, until a time has passed since the first of them.
func limited(method, path string, length time.Duration, retryAfter func() string) fault {
	var first atomic.Pointer[time.Time]
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != method || !strings.Contains(r.URL.Path, path) {
			return false
		}
		first.CompareAndSwap(nil, new(time.Now()))
		if time.Since(*first.Load()) >= length {
			return false
		}

		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Retry-After", retryAfter())
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	}
}

func always(value string) func() string { return func() string { return value } }

func TestEachKindOfRequestWaitsAsLongAsItIsAsked(t *testing.T) {
	inAWhile := func() string { return time.Now().Add(24 * time.Second).UTC().Format(http.TimeFormat) }
	tests := map[string]fault{
		"the first contact":    limited(http.MethodGet, "/v2/", 25*time.Second, always("25")),
		"a tag":                limited(http.MethodHead, "/manifests/1", 25*time.Second, always("25")),
		"a download":           limited(http.MethodGet, "/blobs/", 25*time.Second, always("25")),
		"an upload":            limited(http.MethodPatch, "/blobs/", 25*time.Second, always("25")),
		"a manifest's upload":  limited(http.MethodPut, "/manifests/", 25*time.Second, always("25")),
		"a date, not a number": limited(http.MethodGet, "/blobs/", 25*time.Second, inAWhile),
	}
	for name, fault := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var notes []string
				client := serveAndNotify(t, fault, func(note string) { notes = append(notes, note) })
				start := time.Now()

				// Parallel uploads share their first contact through a mutex, at which the fake clock would stand still.
				_, err := client.Resolve(t.Context(), repository+":1")
				require.True(t, registry.IsNotFound(err), err)

				require.NoError(t, push(t, client))
				got, err := pull(t, client)
				require.NoError(t, err)

				assert.Equal(t, content, got)
				assert.InDelta(t, 25, time.Since(start).Seconds(), 1)
				assert.Equal(t, []string{"localhost:5000 answered 429 Too Many Requests; waiting 25s as it asks, and 5m0s at most"}, notes)
			})
		})
	}
}

func TestWaitingHasABound(t *testing.T) {
	tests := map[string]struct {
		retryAfter string
		waited     time.Duration
		message    string
	}{
		"put off again and again": {"25", 5 * time.Minute, "asks to wait 25s more after 5m0s, but the limit is 5m0s"},
		"put off for hours":       {"21600", 0, "asks to wait 6h0m0s, but the limit is 5m0s"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := serve(t, limited(http.MethodHead, "/manifests/", 24*time.Hour, always(test.retryAfter)))
				start := time.Now()

				_, err := client.Resolve(t.Context(), repository+":1")
				require.ErrorContains(t, err, test.message)
				assert.InDelta(t, test.waited.Seconds(), time.Since(start).Seconds(), 1)
			})
		})
	}
}
