package e2e_test

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type issueComment struct {
	ID   int    `json:"id"`
	Body string `json:"body"`
	User struct {
		Type string `json:"type"`
	} `json:"user"`
}

// pullRequest serves the comments of one pull request, as GitHub's REST API does to a job's own token.
type pullRequest struct {
	mu       sync.Mutex
	comments []issueComment
	readOnly bool
}

func (pr *pullRequest) add(userType, body string) {
	comment := issueComment{ID: len(pr.comments), Body: body}
	comment.User.Type = userType
	pr.comments = append(pr.comments, comment)
}

// openPullRequest makes the next jobs those of a pull request, whose merge commit is checked out.
func (g *github) openPullRequest(base, head string) *pullRequest {
	pr, token := &pullRequest{}, rand.Text()
	bodyOf := func(r *http.Request) string {
		var comment issueComment
		assert.NoError(g.t, json.NewDecoder(r.Body).Decode(&comment))
		return comment.Body
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /repos/team/app/issues/7/comments", func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("per_page"))
		page, _ := strconv.Atoi(r.FormValue("page"))
		start, end := min((page-1)*size, len(pr.comments)), min(page*size, len(pr.comments))
		assert.NoError(g.t, json.NewEncoder(w).Encode(append([]issueComment{}, pr.comments[start:end]...)))
	})
	mux.HandleFunc("POST /repos/team/app/issues/7/comments", func(_ http.ResponseWriter, r *http.Request) {
		pr.add("Bot", bodyOf(r))
	})
	mux.HandleFunc("PATCH /repos/team/app/issues/comments/{id}", func(_ http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.PathValue("id"))
		pr.comments[id].Body = bodyOf(r)
	})

	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pr.mu.Lock()
		defer pr.mu.Unlock()

		allowed := r.Header.Get("Authorization") == "Bearer "+token && r.URL.Path != "/user"
		if !allowed || pr.readOnly && r.Method != http.MethodGet {
			http.Error(w, `{"message": "Resource not accessible by integration"}`, http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	g.t.Cleanup(api.Close)

	g.event["github.api_url"] = api.URL
	g.event["github.token"] = token
	g.event["github.event.pull_request.number"] = "7"
	g.event["github.event.pull_request.base.sha"] = base
	g.event["github.event.pull_request.head.sha"] = head
	return pr
}

// with reads or changes the pull request between two jobs.
func (pr *pullRequest) with(do func()) {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	do()
}

func TestTheActionKeepsOneComment(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, smallProject)
	stale := p.commitAll()

	p.gitCommand("switch", "--quiet", "--create", "request")
	p.put("files/from-the-request/file", strings.Repeat(rand.Text(), 20_000))
	head := p.commitAll()

	p.gitCommand("switch", "--quiet", "main")
	p.put("files/from-another-request/file", strings.Repeat(rand.Text(), 20_000))
	p.commitAll()
	p.gitCommand("merge", "--quiet", "--no-edit", "request")

	g := newGitHub(p)
	pr := g.openPullRequest(stale, head)
	inputs := map[string]string{"comment": "true", "platforms": "linux/amd64", "cache": "false"}

	j := g.action(inputs)
	require.Zero(t, j.exit, j.all())
	pr.with(func() {
		require.Len(t, pr.comments, 1, j.all())
		ours := pr.comments[0].Body
		assert.Contains(t, ours, "**Layerproof passed** on "+head)
		assert.Contains(t, ours, "from-the-request")
		assert.NotContains(t, ours, "from-another-request", "the base is the merge's first parent")

		// People copy the comment, and so many that ours is on the second page.
		pr.comments = nil
		for range 100 {
			pr.add("User", ours)
		}
		pr.add("Bot", ours)
	})

	p.put("files/taboo", "")
	j = g.action(inputs)
	require.Equal(t, 1, j.exit, j.all())
	pr.with(func() {
		require.Len(t, pr.comments, 101)
		assert.Contains(t, pr.comments[0].Body, "Layerproof passed")
		assert.Contains(t, pr.comments[100].Body, "Layerproof failed")
		assert.Contains(t, pr.comments[100].Body, "/taboo")
		pr.readOnly = true
	})

	p.must("rm", "files/taboo")
	j = g.action(inputs)
	assert.Zero(t, j.exit, "a fork's token is no failure: %s", j.all())
	assert.Contains(t, j.stdout, "::notice::No comment was written")
}
