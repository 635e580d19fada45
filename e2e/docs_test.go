package e2e_test

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fence = regexp.MustCompile("(?ms)^```(\\w+)(?: file=(\\S+))?(?: exit=(\\d))?\n(.*?)^```$")
	link  = regexp.MustCompile(`\]\(([^):#]+)[)#]`)
)

// Each page is one session in an empty folder. A block with file=NAME is written there. In a console block each "$ " line
// is run, and must print the lines after it, in which "…" stands for any text.
func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	commandLineProject(t, "")
	pages, err := filepath.Glob(filepath.Join(repository, "docs/*.md"))
	require.NoError(t, err)
	for _, page := range append(pages, filepath.Join(repository, "README.md")) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			for _, m := range link.FindAllStringSubmatch(read(t, page), -1) {
				assert.NotEmpty(t, first(filepath.Glob(filepath.Join(filepath.Dir(page), m[1]))), "a link to %s", m[1])
			}
			s := newServer(true)
			defer s.Close()
			p := newProject(t, "", "debian:trixie-slim", debianImage(t), "node:24-slim", toolboxImage(t), "registry.example", s.address)
			for _, m := range fence.FindAllStringSubmatch(p.words.Replace(read(t, page)), -1) {
				switch language, file, text := m[1], m[2], m[4]; {
				case file != "":
					p.put(file, text)
				case language == "console":
					exit, _ := strconv.Atoi(m[3]) // without one, it is 0
					p.session(text, exit)
				}
			}
		})
	}
}

func first[T any](value T, _ error) T { return value }

func (p *project) session(text string, exit int) {
	printed := ""
	for line := range strings.Lines(text) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			printed = p.exits(exit, p.exec("sh", "-c", command)).stdout
			continue
		}
		assert.Regexp(p.t, "(?m)^"+strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), "…", ".*")+"$", printed)
	}
}
