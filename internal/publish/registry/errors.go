package registry

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// IsNotFound reports whether a registry answered that it has no such thing.
func IsNotFound(err error) bool {
	answer, ok := errors.AsType[*transport.Error](err)
	return ok && answer.StatusCode == http.StatusNotFound
}

// refusal is a registry's answer without its body, in which a registry may repeat the request's credentials.
type refusal struct {
	cause   *transport.Error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.cause }

// explain puts an error of the library into words that say what to do about it. It passes nil through.
func explain(ref name.Reference, err error) error {
	if err == nil {
		return nil
	}

	answer, answered := errors.AsType[*transport.Error](err)
	if !answered {
		return fmt.Errorf("get %s from its registry: %w", ref, err)
	}

	host := ref.Context().RegistryStr()
	message := fmt.Sprintf("%s answered %d %s for %s", host, answer.StatusCode, http.StatusText(answer.StatusCode), ref)
	for _, diagnostic := range answer.Errors {
		message += fmt.Sprintf(" (%.40s)", diagnostic.Code)
	}

	switch {
	case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
		message += "; check the name, and log in with `docker login " + host + "`"
	case answer.StatusCode == http.StatusNotFound:
		message += "; check the name and the tag"
	case answer.StatusCode == http.StatusTooManyRequests || answer.StatusCode >= 500:
		message += ", again after several tries; try later"
	}
	return refusal{cause: answer, message: message}
}
