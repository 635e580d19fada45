package registry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"syscall"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/layerproof/layerproof/internal/limits"
)

// Two requests are our own, over the library's authentication. Its PUT of a manifest rewrites the fallback tag for each
// referrer, which immutable tags forbid, and its list of referrers stops at the first page.

// request is one call to a repository.
type request struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
}

// response is the whole answer to a request that succeeded.
type response struct {
	header http.Header
	body   []byte
}

// urlOf gives the address of something in a repository. The transport puts in the scheme that the registry speaks.
func urlOf(repo name.Repository, kind, identifier string) *url.URL {
	return &url.URL{Scheme: repo.Scheme(), Host: repo.RegistryStr(), Path: "/v2/" + repo.RepositoryStr() + "/" + kind + "/" + identifier}
}

// send makes a request, and tries again after a failure that may pass.
func (c *Client) send(ctx context.Context, repo name.Repository, r request) (answer response, err error) {
	err = retryIf(ctx, isTemporary, func() error {
		answer, err = c.sendOnce(ctx, repo, r)
		return err
	})
	return answer, err
}

func isTemporary(err error) bool {
	if IsAnswer(err) {
		return !isRefusal(err)
	}
	return wasCutShort(err) || errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE)
}

func (c *Client) sendOnce(ctx context.Context, repo name.Repository, r request) (response, error) {
	action := transport.PushScope
	if r.method == http.MethodGet {
		action = transport.PullScope
	}
	session, err := c.session(ctx, repo, action)
	if err != nil {
		return response{}, err
	}

	call, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), bytes.NewReader(r.body))
	if err != nil {
		return response{}, err
	}
	call.Header = r.header.Clone()

	answer, err := session.Do(call)
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()

	if err := transport.CheckError(answer, http.StatusOK, http.StatusCreated, http.StatusAccepted); err != nil {
		return response{}, err
	}
	body, err := limits.ReadAll(answer.Body, limits.Document)
	return response{header: answer.Header, body: body}, err
}

// session gives a client that has logged in for an action on a repository.
func (c *Client) session(ctx context.Context, repo name.Repository, action string) (*http.Client, error) {
	scope := repo.Scope(action)
	key := repo.RegistryStr() + " " + scope
	if known, ok := c.sessions.Load(key); ok {
		return known.(*http.Client), nil
	}

	e, err := c.origin(ctx, repo)
	if err != nil {
		return nil, err
	}
	auth, err := authn.Resolve(ctx, c.opts.Keychain, repo)
	if err != nil {
		return nil, err
	}
	rt, err := transport.NewWithContext(ctx, repo.Registry, auth, transport.NewUserAgent(e.transport, userAgent), []string{scope})
	if err != nil {
		return nil, err
	}

	session := &http.Client{Transport: rt}
	c.sessions.Store(key, session)
	return session, nil
}
