package registry

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// IsNotFound reports whether a registry answered that it has no such thing.
func IsNotFound(err error) bool { return statusOf(err) == http.StatusNotFound }

// IsAnswer reports whether an error is a registry's answer, and not a failure to reach it.
func IsAnswer(err error) bool { return statusOf(err) != 0 }

// isRefusal reports whether a registry answered that it will not do something, now or later.
func isRefusal(err error) bool {
	return IsAnswer(err) && !slices.Contains(temporaryStatuses, statusOf(err))
}

// statusOf gives the status that a registry answered with, or 0.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return answer.StatusCode
	}
	return 0
}

// answerError is a registry's answer without its body, in which a registry may repeat the request's credentials.
type answerError struct {
	cause        *transport.Error
	answer, hint string
}

func (e answerError) Unwrap() error { return e.cause }

func (e answerError) Error() string { return e.answer + e.hint }

// WithHint gives a registry's answer another way out than its status suggests, for a caller who knows more.
func WithHint(err error, hint string) error {
	answer, ok := errors.AsType[answerError](err)
	if !ok {
		return err
	}
	answer.hint = "; " + hint
	return answer
}

// explain puts an error of the library into words that say what to do about it. The subject is a reference or a
// repository. It passes nil through.
func explain(subject fmt.Stringer, err error) error {
	if err == nil {
		return nil
	}

	var host string
	switch s := subject.(type) {
	case name.Reference:
		host = s.Context().RegistryStr()
	case name.Repository:
		host = s.RegistryStr()
	}

	if limit, ok := errors.AsType[*rateLimitError](err); ok {
		return fmt.Errorf("%s: %w", subject, limit)
	}
	cause, answered := errors.AsType[*transport.Error](err)
	if !answered {
		return fmt.Errorf("get %s from its registry: %w%s", subject, err, connectionHint(host, err))
	}

	answer := fmt.Sprintf("%s answered %d %s for %s", host, cause.StatusCode, http.StatusText(cause.StatusCode), subject)
	for _, diagnostic := range cause.Errors {
		answer += fmt.Sprintf(" (%.40s)", diagnostic.Code)
	}
	return answerError{cause: cause, answer: answer, hint: statusHint(host, cause.StatusCode)}
}

func statusHint(host string, status int) string {
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return "; check the name, and log in with `docker login " + host + "`"
	case status == http.StatusNotFound:
		return "; check the name and the tag"
	case status == http.StatusTooManyRequests || status >= 500:
		return ", again after several tries; try later"
	}
	return ""
}

func connectionHint(host string, err error) string {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Sprintf("; save its authority's certificate as /etc/docker/certs.d/%s/ca.crt, or name it in --buildkitd-config", settingsName(host))
	}
	if errors.Is(err, http.ErrSchemeMismatch) && !isPlainByDefault(host) {
		return "; to allow plain HTTP, list it under insecure-registries in Docker's daemon.json, or set `http = true` in --buildkitd-config"
	}
	return ""
}

// isPlainByDefault is true for this machine and for private addresses, where the library tries HTTP unasked.
func isPlainByDefault(host string) bool {
	registry, err := name.NewRegistry(host)
	return err == nil && registry.Scheme() == "http"
}
