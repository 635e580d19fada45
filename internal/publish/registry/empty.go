package registry

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// IsEmpty reports whether the repository of a reference has no tagged image.
func (c *Client) IsEmpty(ctx context.Context, ref string) (bool, error) {
	parsed, err := c.parse(ctx, ref)
	if err != nil {
		return false, err
	}
	e, err := c.origin(ctx, parsed.Context()) // a mirror lists only what was pulled through it
	if err != nil {
		return false, err
	}

	var tags []string
	err = Retry(ctx, func() (err error) {
		tags, err = e.puller.List(ctx, parsed.Context())
		return err
	})
	if isUnknownRepository(err) {
		return true, nil
	}
	if err != nil {
		return false, explain(parsed, err)
	}

	// Signatures, and referrers where a registry has no API for them, are kept under tags such as sha256-DIGEST.sig.
	isRelease := func(tag string) bool { return !strings.HasPrefix(tag, "sha256-") }
	return !slices.ContainsFunc(tags, isRelease), nil
}

// isUnknownRepository asks for more than the status 404, which a server that is no registry gives too.
func isUnknownRepository(err error) bool {
	answer, answered := errors.AsType[*transport.Error](err)
	if !answered || !IsNotFound(err) {
		return false
	}

	return slices.ContainsFunc(answer.Errors, func(d transport.Diagnostic) bool {
		return d.Code == transport.NameUnknownErrorCode || d.Code == "NOT_FOUND" // Harbor's word for it
	})
}
