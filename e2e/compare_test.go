package e2e_test

import (
	"bufio"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

// compare compares two folders of the project, whatever the verdict.
func (p *project) compare(a, b string, args ...string) (*report.Comparison, int) {
	p.t.Helper()
	o := outcome{}
	if p.dagger {
		o = p.call("compare", append(args, "--a="+a, "--b="+b, "--format=json", "--lenient")...)
	} else {
		o = p.exec("layerproof", append([]string{"compare", a, b, "--format=json", "--out", p.out}, args...)...)
	}
	require.NotEmpty(p.t, o.stdout, o.stderr)
	c := decode[report.Comparison](p.t, o.stdout)
	require.Nil(p.t, c.Error)
	return c, o.exit
}

func stepOn(t *testing.T, img report.ImageComparison, line int) report.StepComparison {
	t.Helper()
	i := slices.IndexFunc(img.Steps, func(s report.StepComparison) bool { return s.B != nil && s.B.Line == line })
	require.GreaterOrEqual(t, i, 0)
	return img.Steps[i]
}

func TestCompareFindsWhatWasPlantedOnTheRightLines(t *testing.T) {
	p := newProject(t, `
-- a/Dockerfile --
FROM BUSYBOX
RUN echo wait
RUN echo write
RUN echo allocate
-- b/Dockerfile --
FROM BUSYBOX
# Every line has moved.
RUN echo wait && sleep 2
RUN echo write && mkdir /planted && head -c 10000000 /dev/urandom > /planted/file
RUN echo allocate && dd if=/dev/zero of=/dev/null bs=300000000 count=1
`)
	c, exit := p.compare("a", "b", "--runs=4", "--max-size-increase=5%", "--max-time-increase=1h")
	assert.Equal(t, map[bool]int{true: 0, false: 1}[p.dagger], exit)
	assert.False(t, c.Passed)
	assert.Equal(t, []bool{false, true}, []bool{c.Gates[0].Passed, c.Gates[1].Passed})
	assert.Equal(t, "ABBAABBA", c.Conditions.Order)
	assert.Empty(t, c.Conditions.Unmatched)
	img := c.Images[0]
	assert.EqualValues(t, 10_000_000, img.Sizes[1].B-img.Sizes[1].A)
	assert.Equal(t, []report.FolderChange{{Path: "/planted", B: 10_000_000}}, img.Folders)

	wait, write, allocate := stepOn(t, img, 3), stepOn(t, img, 4), stepOn(t, img, 5)
	assert.Equal(t, []int{2, 3, 4}, []int{wait.A.Line, write.A.Line, allocate.A.Line})
	require.Len(t, wait.Time.B.Samples, 4)
	assert.GreaterOrEqual(t, slices.Min(wait.Time.B.Samples), 2.0, "no sample came from a cache")
	assert.Equal(t, report.More, wait.Time.Verdict)
	assert.Less(t, wait.CPU.B.Median, 1.0)
	assert.EqualValues(t, 10_000_000, *write.B.Bytes)
	assert.Equal(t, report.More, allocate.PeakMemory.Verdict)
	assert.InDelta(t, 300e6, allocate.PeakMemory.B.Median, 30e6)
	assert.Less(t, write.PeakMemory.B.Median, 100e6)
}

// Each RUN reports itself to the server, and says there whether its mounts were filled.
func TestTheModesOfAComparison(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  base: {dockerfile: base}
  child: {dockerfile: child, contract: contract.yaml}
-- base --
FROM BUSYBOX
ARG MARK
RUN --mount=type=cache,target=/own wget -q "http://INSIDE/$MARK/early-$(ls /own "$npm_config_cache" 2>&1 | grep -c filled)"; mkdir -p "$npm_config_cache"; touch /own/filled "$npm_config_cache/filled"
COPY source /
-- child --
FROM base
ARG MARK
RUN wget -q "http://INSIDE/$MARK/late"; true
-- source --
text
-- contract.yaml --
version: 1
checks: [{content: /source, equals: text}]
`)
	for mode, want := range map[string][3]int{"cold": {4, 0, 4}, "warm": {2, 2, 4}, "edit": {2, 0, 4}} {
		args := []string{"--runs=1", "--mode=" + mode, "--build-arg=MARK=" + mode}
		if mode == "edit" {
			args = append(args, "--edit=source")
		}
		c, _ := p.compare(".", ".", args...)
		assert.Equal(t, want, [3]int{len(world.seen(mode + "/early-0")), len(world.seen(mode + "/early-2")), len(world.seen(mode + "/late"))}, mode)
		assert.True(t, c.Passed)
		assert.Equal(t, report.TooFew, c.Images[1].Total.Verdict)
		assert.Equal(t, report.Pass, c.Images[1].ContractB.Status, "forcing a rerun leaves the files as they are")
		for _, size := range c.Images[1].Sizes {
			assert.Equal(t, size.A, size.B, size.Name)
		}
	}
}

func TestCompareTakesARevisionAndKeepsItsSamplesWhenInterrupted(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, "-- images/Dockerfile --\nFROM BUSYBOX\nARG SIZE=10\nRUN head -c $SIZE /dev/zero > /file # NONCE\n")
	p.must("sh", "-ec", "git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm first")
	p.edit("images/Dockerfile", "SIZE=10", "SIZE=25")
	p.run(0, "--file=images")
	before := p.must("git", "status", "--porcelain")

	cmd := p.command("layerproof", "compare", "HEAD", "-f", "images", "--runs=500", "--a-build-arg=SIZE=5", "--out", p.out)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "sample 4 of 1000: A, about") {
			require.NoError(t, cmd.Process.Signal(os.Interrupt))
		}
	}
	require.EqualError(t, cmd.Wait(), "exit status 2")
	c := decode[report.Comparison](t, read(t, p.out, "compare.json"))
	assert.Equal(t, "interrupted", c.Error.Message)
	assert.GreaterOrEqual(t, len(c.Images[0].Total.B.Samples), 2)
	assert.EqualValues(t, 20, c.Images[0].Sizes[1].B-c.Images[0].Sizes[1].A)
	assert.Equal(t, strings.TrimSpace(p.must("git", "rev-parse", "HEAD")), c.A.Commit)
	assert.FileExists(t, filepath.Join(p.out, "compare.md"))
	assert.FileExists(t, p.archive("app"), "a run's output stays")
	assert.Equal(t, before, p.must("git", "status", "--porcelain"))
	assert.Equal(t, report.Cached, p.run(0, "--file=images").step("app", 3).Status, "the user's cache survives")
	assert.Contains(t, p.exits(2, p.exec("layerproof", "compare", "no-such-thing")).stderr, "is no folder, project file or git revision")
}

func TestAnImageThatOnlyBHasMustMeetItsContract(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- a/Dockerfile --
FROM BUSYBOX
-- b/Dockerfile --
FROM BUSYBOX
-- b/layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile}
  worker: {dockerfile: Dockerfile, contract: contract.yaml}
-- b/contract.yaml --
version: 1
checks: [{absent: /bin/sh}]
`)
	c, exit := p.compare("a", "b", "--runs=1")
	assert.False(t, c.Passed)
	require.Len(t, c.Added, 1)
	assert.Equal(t, report.Fail, c.Added[0].Contract.Status)
	if !p.dagger {
		assert.Equal(t, 1, exit)
	}
}

func TestARevisionIsComparedWithAWorkingTreeThatHasMoreThanGitTracks(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, "-- Dockerfile --\nFROM BUSYBOX\nCOPY . /app\n-- .gitignore --\n*.log\n")
	p.must("sh", "-ec", "git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm first")
	compare := func() *report.Comparison {
		return decode[report.Comparison](t, p.must("layerproof", "compare", "HEAD", "--runs=1", "--max-size-increase=1%", "--format=json", "--out", p.out))
	}

	clean := compare()
	assert.Empty(t, clean.Conditions.Unmatched)
	stored := clean.Images[0].Sizes[1]
	assert.Equal(t, stored.A, stored.B, "both sides ship .git")

	p.put("debug.log", "a line")
	unmatched := compare().Conditions.Unmatched
	require.Len(t, unmatched, 1)
	assert.Contains(t, unmatched[0], "HEAD lacks 1 file that git ignores and the other side's steps read, such as debug.log")
}

func TestCompareTakesNoSampleThatItCouldNotKeep(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, "-- Dockerfile --\nFROM BUSYBOX\nRUN wget -q http://INSIDE/NONCE/sampled; true\n-- a-file --\n")

	o := p.exits(2, p.exec("layerproof", "compare", ".", ".", "--out", "a-file/out"))
	assert.Contains(t, o.stderr, "a-file")
	assert.Empty(t, world.seen(p.words.Replace("NONCE/sampled")))
}

func TestReproNamesTheLineAndTheFile(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- Dockerfile --
FROM BUSYBOX
WORKDIR /app
COPY note .
RUN cp note copy
-- note --
`)
	assert.Contains(t, p.exits(0, p.do("repro")).stdout, "came out the same twice")
	p.edit("Dockerfile", "RUN cp", "RUN sleep 1 && date > /stamp\nRUN cp")
	assert.Regexp(t, `first differs in layer 4, Dockerfile:4 RUN sleep 1 && date > /stamp\n +changed /stamp  content `, p.exits(1, p.do("repro")).all())
}

func TestAnEpochGivesOneDigestFromAnyCheckoutOnEitherEngine(t *testing.T) {
	t.Parallel()
	var digests []string
	for i, cores := range []string{"1", "7"} {
		p := newProject(t, "-- Dockerfile --\nFROM BUSYBOX\nCOPY dir /dir\nRUN seq 900000 > /numbers\n-- dir/note --\n")
		p.dagger = p.dagger && i == 0
		p.env = []string{"GOMAXPROCS=" + cores, "LAYERPROOF_CACHE=" + t.TempDir()}
		when := time.Unix(int64(i)*2e9, 0)
		require.NoError(t, os.Chtimes(p.path("dir/note"), when, when))
		// Without our mounts, the second build's steps are not those of the first, and so are not cached.
		r := p.run(0, "--build-arg=SOURCE_DATE_EPOCH=1000000000", "--caches="+[]string{"on", "off"}[i])
		digests = append(digests, r.Images[0].Digest)
		layers := openImage(t, p.archive("app")).Layers()
		assert.Equal(t, longAgo.Unix(), layers[0][0].ModTime, "the base is not touched")
		assert.EqualValues(t, 1_000_000_000, layers[2][0].ModTime)
	}
	assert.Equal(t, digests[0], digests[1])
}
