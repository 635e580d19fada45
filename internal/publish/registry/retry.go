package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
)

// Retry repeats work that a dropped or stalled connection cut short. The library retries requests, but not a body that
// is under way.
func Retry(ctx context.Context, work func() error) error {
	return retryIf(ctx, wasCutShort, work)
}

func retryIf(ctx context.Context, mayPass func(error) bool, work func() error) error {
	pauses := backoff
	for try := 1; ; try++ {
		err := work()
		if !mayPass(err) {
			return err
		}
		if try == backoff.Steps {
			return exhausted{err}
		}

		if err := sleep(ctx, pauses.Step()); err != nil {
			return err
		}
	}
}

func wasCutShort(err error) bool {
	if _, ok := errors.AsType[exhausted](err); ok {
		return false
	}
	return errors.Is(err, errStalled) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

// exhausted is the error of the last try. One Retry inside another would otherwise multiply the tries.
type exhausted struct{ last error }

func (e exhausted) Unwrap() error { return e.last }

func (e exhausted) Error() string {
	return fmt.Sprintf("%v, in the last of %d tries; check the registry and the network", e.last, backoff.Steps)
}
