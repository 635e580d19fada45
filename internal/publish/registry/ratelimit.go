package registry

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// longestWait bounds how long one request waits in all, however often a registry puts it off.
const longestWait = 5 * time.Minute

// rateLimitWaiter is a transport that waits as long as a registry's Retry-After asks, and then sends the request again.
// The library ignores that header, and its own tries are over in a few seconds.
type rateLimitWaiter struct {
	next   http.RoundTripper
	notify func(message string)

	mu sync.Mutex
	// announced is the end of the wait that the user was last told of. Parallel requests are put off together.
	announced time.Time
}

func (w *rateLimitWaiter) RoundTrip(request *http.Request) (*http.Response, error) {
	var waited time.Duration
	for {
		response, err := w.next.RoundTrip(request)
		if err != nil {
			return nil, err
		}

		pause := retryAfter(response)
		hasBody := request.Body != nil && request.Body != http.NoBody
		if pause <= 0 || hasBody && request.GetBody == nil {
			return response, nil
		}
		_ = response.Body.Close() // nothing in it is needed

		answer := fmt.Sprintf("%s answered %d %s", request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
		if pause > longestWait-waited {
			return nil, &rateLimitError{answer: answer, asked: pause, waited: waited}
		}

		w.announce(answer, pause)
		if err := sleep(request.Context(), pause); err != nil {
			return nil, err
		}
		waited += pause

		if hasBody {
			request = request.Clone(request.Context())
			request.Body, err = request.GetBody()
			if err != nil {
				return nil, err
			}
		}
	}
}

func (w *rateLimitWaiter) announce(answer string, pause time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()

	if now := time.Now(); !now.Before(w.announced) {
		w.announced = now.Add(pause)
		w.notify(fmt.Sprintf("%s; waiting %s as it asks, and %s at most", answer, pause, longestWait))
	}
}

// retryAfter gives the pause that an answer asks for, or 0. RFC 9110 allows a number of seconds or a date.
func retryAfter(response *http.Response) time.Duration {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return 0
	}

	value := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date).Truncate(time.Second) + time.Second
	}
	return 0
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// rateLimitError is a wait that would go past longestWait. It is no status, so the library does not try again.
type rateLimitError struct {
	answer        string
	asked, waited time.Duration
}

func (e *rateLimitError) Error() string {
	wait := e.asked.String()
	if e.waited > 0 {
		wait += " more after " + e.waited.String()
	}
	return fmt.Sprintf("%s, and asks to wait %s, but the limit is %s; try later, log in, or use a mirror", e.answer, wait, longestWait)
}
