package contract

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/account"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

// MaxFindings is how many findings a check lists before it only counts them.
const MaxFindings = 20

// maxText is the length to which evidence, and each part of a finding, is cut.
const maxText = 500

// Prober runs a probe in a new container of the image.
type Prober func(ctx context.Context, title string, p helper.Probe, c helper.Confinement) ([]helper.Outcome, error)

// Subject is an image, and what checks may ask about it.
type Subject struct {
	Image *image.Image
	Probe Prober
	// Foreign is set if the image is for another architecture than the engine's host. It is asked only after a probe.
	Foreign func() bool
	// Base gives the diff IDs of a pinned image. The empty reference stands for the one that Image was built on.
	Base func(ctx context.Context, ref string) ([]digest.Digest, error)
	// Listing gives the whole that Image is one platform of.
	Listing func(ctx context.Context) (oci.Listing, error)
}

// survey is what the checks of one image share.
type survey struct {
	Subject
	tree     *index.Tree
	paths    func() index.PathCount
	accounts func() (account.DB, error)
	packages func() ([]image.Package, error)
	taps     map[index.Pos][]tap
}

// A tap gives a writer for a file's content. The writer is closed at the content's end.
type tap func() io.WriteCloser

// evaluation is one check under way.
type evaluation struct {
	*survey
	ctx    context.Context
	result *report.Check
	later  []func()
}

// Evaluate gives a verdict on each check that applies to the image's platform. No verdict stops another check.
func (c *Contract) Evaluate(ctx context.Context, subject Subject) []report.Check {
	here := subject.Image.OCI().Platform()
	checks := slices.DeleteFunc(slices.Clone(c.checks), func(c *check) bool { return !c.appliesTo(here) })
	if len(checks) == 0 {
		return []report.Check{{
			Name: "the contract applies", Kind: "when", Status: report.Error, File: c.File,
			Error: fmt.Sprintf("no check applies to %s, so nothing was proved; add one", oci.FormatPlatform(here)),
		}}
	}
	return evaluateAll(ctx, subject, checks)
}

// evaluateAll runs the probes side by side, and meanwhile the other checks, which share one pass over the layers.
func evaluateAll(ctx context.Context, subject Subject, checks []*check) []report.Check {
	s := newSurvey(ctx, subject)
	results := make([]report.Check, len(checks))

	var probes sync.WaitGroup
	var readers []*evaluation
	for i, c := range checks {
		results[i] = report.Check{Name: c.title(), Kind: c.kindName, Status: report.Pass, File: c.file, Line: c.line}
		e := &evaluation{survey: s, ctx: ctx, result: &results[i]}
		if c.isProbe() {
			probes.Go(func() { e.abort(c.evaluate(e)) })
			continue
		}

		started := time.Now()
		e.abort(c.evaluate(e))
		results[i].Seconds = time.Since(started).Seconds()
		if e.later != nil {
			readers = append(readers, e)
		}
	}

	s.serve(ctx, readers)
	probes.Wait()

	hideVariables(results, subject.Image.OCI().Config.Config.Env)
	for i := range results {
		requireEvidence(&results[i])
	}
	return results
}

// requireEvidence is the one way out for every verdict, so that no kind of check can pass without saying what it saw.
func requireEvidence(result *report.Check) {
	result.Evidence = phrase.Shorten(result.Evidence, maxText)
	if result.Status == report.Pass && result.Evidence == "" {
		result.Status = report.Error
		result.Error = "the check examined nothing, so it proves nothing; give it a rule"
	}
}

func newSurvey(ctx context.Context, subject Subject) *survey {
	tree := subject.Image.Tree()
	return &survey{
		Subject:  subject,
		tree:     tree,
		taps:     map[index.Pos][]tap{},
		paths:    sync.OnceValue(tree.CountPaths),
		accounts: sync.OnceValues(func() (account.DB, error) { return subject.Image.Accounts(ctx) }),
		packages: sync.OnceValues(func() ([]image.Package, error) { return subject.Image.Packages(ctx) }),
	}
}

// serve reads the contents that checks asked for, and lets those checks finish.
func (s *survey) serve(ctx context.Context, readers []*evaluation) {
	started := time.Now()
	err := s.readContents(ctx)

	for _, e := range readers {
		e.abort(err)
		if e.result.Status != report.Error {
			for _, judge := range e.later {
				judge()
			}
		}
		e.result.Seconds += time.Since(started).Seconds()
	}
}

// readContents serves every check in one pass over the layers.
func (s *survey) readContents(ctx context.Context) error {
	buffers := sync.Pool{New: func() any { return new([128 << 10]byte) }}
	return s.Image.Read(ctx, slices.Collect(maps.Keys(s.taps)), func(at index.Pos, content io.Reader) error {
		writers := make([]io.Writer, len(s.taps[at]))
		for i, open := range s.taps[at] {
			w := open()
			defer w.Close()
			writers[i] = w
		}
		buf := buffers.Get().(*[128 << 10]byte)
		defer buffers.Put(buf)
		_, err := io.CopyBuffer(io.MultiWriter(writers...), content, buf[:])
		return err
	})
}

// stream asks for a file's content. Taps run in parallel, so they leave their findings to a function given to then.
func (e *evaluation) stream(f *index.File, t tap) { e.taps[f.Content] = append(e.taps[f.Content], t) }

// read is stream for a check that needs the content whole.
func (e *evaluation) read(f *index.File, use func([]byte)) error {
	if f.Size > limits.Content {
		return fmt.Errorf("%s is larger than the limit of %d MiB for a content check; leave it out, or use `path` with `sha256`", f.Node.Path(), limits.Content>>20)
	}
	e.stream(f, func() io.WriteCloser {
		buf := bytes.NewBuffer(make([]byte, 0, f.Size))
		return closer{buf, func() { use(buf.Bytes()) }}
	})
	return nil
}

type closer struct {
	io.Writer
	end func()
}

func (c closer) Close() error {
	c.end()
	return nil
}

// then puts off a judgement until the contents have been read.
func (e *evaluation) then(judge func()) { e.later = append(e.later, judge) }

// saw adds to the check's evidence: what it examined, and what it found there.
func (e *evaluation) saw(format string, args ...any) {
	if e.result.Evidence != "" {
		e.result.Evidence += "; "
	}
	e.result.Evidence += printable(fmt.Sprintf(format, args...))
}

// passing reports whether the check has neither a finding nor an error so far.
func (e *evaluation) passing() bool { return e.result.Status == report.Pass }

func (e *evaluation) abort(err error) {
	if err != nil {
		e.result.Status, e.result.Error = report.Error, secretscan.Redact(err.Error())
	}
}

func (e *evaluation) report(f report.Finding) {
	e.result.Status = e.result.Status.Worse(report.Fail)
	if len(e.result.Findings) == MaxFindings {
		e.result.More++
		return
	}

	f.Path, f.Expected, f.Found = printable(f.Path), printable(f.Expected), printable(f.Found)
	e.result.Findings = append(e.result.Findings, f)
}

// printable is for any text of a finding, since a config, a link or a build argument can be long, or hold a secret.
func printable(text string) string { return phrase.Shorten(secretscan.Redact(text), maxText) }

// miss reports a finding that no layer is to blame for.
func (e *evaluation) miss(path, expected, found string) {
	e.report(report.Finding{Path: path, Expected: expected, Found: found})
}

// blame reports a finding about a file, with the layers that brought it and hid it.
func (e *evaluation) blame(f *index.File, expected, found string) {
	e.report(report.Finding{Path: f.Node.Path(), Expected: expected, Found: found, Origin: e.Image.Origin(f.Layer), HiddenBy: e.Image.Origin(f.HiddenBy)})
}

// find lists the files that a path or a glob names in the final view. If there are none, that is a finding.
func (e *evaluation) find(p pattern, expected string) []*index.File {
	// A name such as /usr/bin/[ or app/[id] stands for itself, if the image has it.
	if _, err := e.tree.Lstat(string(p)); err == nil || !index.IsGlob(string(p)) {
		return e.findExactly(p, expected)
	}
	files := e.tree.Glob(string(p))
	if len(files) == 0 {
		e.abort(fmt.Errorf("the glob %s matches nothing, so the check would prove nothing; correct it", p))
	}
	return files
}

func (e *evaluation) findExactly(p pattern, expected string) []*index.File {
	f, err := e.tree.Lstat(string(p))
	if err == nil {
		return []*index.File{f}
	}
	finding := report.Finding{Path: string(p), Expected: expected, Found: err.Error()}
	for _, n := range e.tree.GlobHistory(index.Quote(string(p))) {
		finding.Origin, finding.HiddenBy = e.Image.Origin(n.Last().Layer), e.Image.Origin(n.Last().HiddenBy)
	}
	e.report(finding)
	return nil
}

// describe says what a file is.
func describe(f *index.File) string {
	switch f.Type {
	case index.Symlink:
		return "a symlink to " + f.More().Link
	case index.Dir:
		return "a folder"
	case index.Regular:
		return "a file"
	case index.Socket:
		return "a socket"
	case index.FIFO:
		return "a FIFO"
	default:
		return "a " + f.Type.String() + " device"
	}
}
