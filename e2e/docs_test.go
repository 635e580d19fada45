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
	// fence matches a block of code. Its groups are the language, the three optional settings and the text.
	fence = regexp.MustCompile("(?ms)^```(\\w+)(?: file=(\\S+))?(?: exit=(\\d))?( figures=vary)?\n(.*?)^```$")

	// link matches a link to a file of the repository. Its group is the path.
	link = regexp.MustCompile(`\]\(([^):#]+)[)#]`)

	// figure matches what differs from one run or machine to the next: a digest, the platform, a time, a size, a count
	// of paths, and the padding of the columns that hold them. A size of 0 B is a fact, and has to be met.
	figure = regexp.MustCompile(`sha256:\w+|linux/\w+|[\d.]+ s\b\*?|[1-9][\d.]* [kMG]?B\b|[\d,]+ paths| {2,}`)
)

// Each page is one session in an empty folder. A block with file=NAME is written there. In a console block each "$ " line
// is run, and must print the lines after it, in which "…" stands for any text. With figures=vary, a block can show the
// output of a real run, whose times and sizes need not come again.
func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	commandLineProject(t, "") // for its skip on Dagger

	pages, err := filepath.Glob(filepath.Join(repository, "docs/*.md"))
	require.NoError(t, err)
	pages = append(pages, filepath.Join(repository, "README.md"))

	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			assertLinksResolve(t, page)
			runExamples(t, page)
		})
	}
}

func assertLinksResolve(t *testing.T, page string) {
	for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
		found, err := filepath.Glob(filepath.Join(filepath.Dir(page), match[1]))
		require.NoError(t, err)
		assert.NotEmpty(t, found, "a link to %s", match[1])
	}
}

func runExamples(t *testing.T, page string) {
	registry := newServer(true)
	defer registry.Close()

	// The pages name public images, for which images on loopback stand in.
	p := newProject(t, "",
		"debian:trixie-slim", debianImage(t),
		"node:24-slim", toolboxImage(t),
		"registry.example", registry.address)

	for _, block := range fence.FindAllStringSubmatch(p.words.Replace(read(t, page)), -1) {
		language, file, text := block[1], block[2], block[5]
		exit, _ := strconv.Atoi(block[3]) // without one, it is 0
		figuresVary := block[4] != ""

		switch {
		case file != "":
			p.put(file, text)
		case language == "console":
			p.session(text, exit, figuresVary)
		}
	}
}

// session runs the commands of a console block, and looks for the block's other lines in what they print.
func (p *project) session(text string, exit int, figuresVary bool) {
	printed := ""
	for line := range strings.Lines(text) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			printed = p.exits(exit, p.exec("sh", "-c", command)).stdout
			continue
		}

		want := strings.TrimSuffix(line, "\n")
		got := printed
		if figuresVary {
			want = figure.ReplaceAllString(want, "#")
			got = figure.ReplaceAllString(got, "#")
		}

		pattern := strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*")
		assert.Regexp(p.t, "(?m)^"+pattern+"$", got)
	}
}
