package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// referrerList is what refers to a manifest. A registry with the referrers API keeps that list itself. On any other,
// clients keep it as an index under the fallback tag, which is named after the manifest's digest.
type referrerList struct {
	index  ocispec.Index
	hasAPI bool
}

// KeptError says that a registry would not replace the fallback tag, so the referrers that it listed before are the only
// ones that clients find.
type KeptError struct {
	// Missing lists the types of artifact that were to be added, and of which the list has none.
	Missing []string

	tag    name.Tag
	status int
}

func (e *KeptError) Error() string {
	return fmt.Sprintf("%s lists the attachments, and the registry would not rewrite it (%d %s)", e.tag, e.status, http.StatusText(e.status))
}

// errNoAPI is for a registry without the referrers API.
var errNoAPI = errors.New("no referrers API")

// mostPages ends a list whose pages never do.
const mostPages = 1000

func fallbackTag(repo name.Repository, subject digest.Digest) name.Tag {
	return repo.Tag(strings.Replace(subject.String(), ":", "-", 1))
}

func (c *Client) listReferrers(ctx context.Context, repo name.Repository, subject digest.Digest) (referrerList, error) {
	entries, err := c.askReferrersAPI(ctx, repo, subject)
	if !errors.Is(err, errNoAPI) {
		return referrerList{index: ocispec.Index{Manifests: entries}, hasAPI: true}, explain(repo, err)
	}

	tag := fallbackTag(repo, subject)
	held, err := c.digestAt(ctx, tag)
	if IsNotFound(err) {
		empty := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex}
		return referrerList{index: empty}, nil
	}
	if err != nil {
		return referrerList{}, explain(tag, err)
	}

	doc, err := c.manifest(ctx, repo.Digest(held.String()))
	if err != nil {
		return referrerList{}, err
	}

	var list referrerList
	if doc.MediaType != ocispec.MediaTypeImageIndex || json.Unmarshal(doc.Data, &list.index) != nil {
		return referrerList{}, fmt.Errorf("%s should list the attachments of %s, and is no OCI index; delete that tag", tag, subject)
	}
	return list, nil
}

func (c *Client) askReferrersAPI(ctx context.Context, repo name.Repository, subject digest.Digest) ([]ocispec.Descriptor, error) {
	// The specification asks for 404 from a registry without the API. The others are seen too.
	withoutAPI := []int{http.StatusNotFound, http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable}

	var entries []ocispec.Descriptor
	page := urlOf(repo, "referrers", subject.String())
	for range mostPages {
		answer, err := c.send(ctx, repo, request{method: http.MethodGet, url: page, header: http.Header{"Accept": {ocispec.MediaTypeImageIndex}}})
		if slices.Contains(withoutAPI, statusOf(err)) {
			return nil, errNoAPI
		}
		if err != nil {
			return nil, err
		}
		if kind, _, _ := mime.ParseMediaType(answer.header.Get("Content-Type")); kind != ocispec.MediaTypeImageIndex {
			return nil, errNoAPI
		}

		var index ocispec.Index
		if err := json.Unmarshal(answer.body, &index); err != nil {
			return nil, fmt.Errorf("read the referrers of %s: %w", subject, err)
		}
		entries = append(entries, index.Manifests...)

		page, err = nextPage(page, answer.header)
		if page == nil {
			return entries, err
		}
	}
	return nil, fmt.Errorf("the referrers of %s have more than %d pages", subject, mostPages)
}

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next"?`)

// nextPage gives nil after the last page.
func nextPage(page *url.URL, header http.Header) (*url.URL, error) {
	link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
	if link == nil {
		return nil, nil
	}

	next, err := page.Parse(link[1])
	if err != nil || next.Host != page.Host {
		return nil, errors.New("the next page of referrers is not on the same registry")
	}
	return next, nil
}

// addToList makes referrers that have been pushed known, with one write of the fallback tag at most.
func (c *Client) addToList(ctx context.Context, repo name.Repository, subject digest.Digest, pushed []ocispec.Descriptor) error {
	list, err := c.listReferrers(ctx, repo, subject)
	if err != nil || list.hasAPI {
		return err
	}

	before := list.index.Manifests
	for _, entry := range pushed {
		if !slices.ContainsFunc(list.index.Manifests, func(d ocispec.Descriptor) bool { return d.Digest == entry.Digest }) {
			list.index.Manifests = append(list.index.Manifests, entry)
		}
	}
	if len(list.index.Manifests) == len(before) {
		return nil
	}

	data, err := json.Marshal(list.index)
	if err != nil {
		return err
	}
	tag := fallbackTag(repo, subject)
	err = c.put(ctx, tag, Manifest{Type: ocispec.MediaTypeImageIndex, Data: data})

	// Registries share no status for an immutable tag: 400, 403, 405, 409 and 412 are all in use.
	if isRefusal(err) && len(before) > 0 {
		return &KeptError{Missing: missingTypes(before, pushed), tag: tag, status: statusOf(err)}
	}
	return err
}

func missingTypes(listed, wanted []ocispec.Descriptor) []string {
	var missing []string
	for _, entry := range wanted {
		isListed := slices.ContainsFunc(listed, func(d ocispec.Descriptor) bool { return d.ArtifactType == entry.ArtifactType })
		if !isListed && !slices.Contains(missing, entry.ArtifactType) {
			missing = append(missing, entry.ArtifactType)
		}
	}
	return missing
}
