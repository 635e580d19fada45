package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// How long a registry may be silent. A transfer that keeps moving, however slowly, has no limit.
const (
	downloadSilence = time.Minute
	uploadSilence   = 2 * time.Minute // a registry may verify a large blob before it answers
)

var errStalled = errors.New("the registry stalled")

// stallGuard is a transport that ends a request once no byte of it has moved for too long.
type stallGuard struct{ next http.RoundTripper }

func (g stallGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	watchdog := time.AfterFunc(downloadSilence, func() { cancel(errStalled) })
	defer watchdog.Stop()

	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = upload{request.Body, watchdog}
	}

	response, err := g.next.RoundTrip(request)
	if err != nil {
		defer cancel(nil)
		return nil, stallOr(ctx, err)
	}
	response.Body = download{response.Body, ctx, cancel}
	return response, nil
}

// stallOr gives the stall, if that is what ended a request, and otherwise err.
func stallOr(ctx context.Context, err error) error {
	if err != nil && errors.Is(context.Cause(ctx), errStalled) {
		return errStalled
	}
	return err
}

// upload is a request's body. Each read shows that the registry has taken the bytes before it.
type upload struct {
	io.ReadCloser
	watchdog *time.Timer
}

func (u upload) Read(p []byte) (int, error) {
	u.watchdog.Reset(uploadSilence)
	return u.ReadCloser.Read(p)
}

// download is a response's body. Only the time spent inside Read counts, so a slow reader is no stall.
type download struct {
	body   io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func (d download) Read(p []byte) (int, error) {
	watchdog := time.AfterFunc(downloadSilence, func() { d.cancel(errStalled) })
	defer watchdog.Stop()

	n, err := d.body.Read(p)
	return n, stallOr(d.ctx, err)
}

func (d download) Close() error {
	defer d.cancel(nil)
	return d.body.Close()
}
