package contract

import (
	"context"
	"fmt"

	"github.com/layerproof/layerproof/internal/helper/account"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

// MaxFindings is how many findings a check lists before it only counts them.
const MaxFindings = 20

// maxText is the length to which evidence, and each part of a finding, is cut.
const maxText = 500

// evaluation is one check under way. A kind asks it about the image, and tells it two things: the evidence, which is
// what the check examined, and the findings, which are the ways in which the image falls short.
//
// For the content of a file, see evaluation_contents.go.
type evaluation struct {
	// These are the same for all the checks of an image.
	ctx      context.Context
	subject  Subject
	Image    *image.Image
	tree     *index.Tree // the files of every layer, and the final view of them
	paths    func() index.PathCount
	accounts func() (account.DB, error)
	packages func() ([]image.Package, error)
	sinks    sinks

	// These are the check's own.
	result       *report.Check
	afterReading []func()
}

// saw adds to the check's evidence: what it examined, and what it found there.
func (e *evaluation) saw(format string, args ...any) {
	if e.result.Evidence != "" {
		e.result.Evidence += "; "
	}
	e.result.Evidence += printable(fmt.Sprintf(format, args...))
}

// blame reports a finding about a file, with the lines that brought it and hid it.
func (e *evaluation) blame(f *index.File, expected, found string) {
	e.report(report.Finding{
		Path:     f.Node.Path(),
		Expected: expected,
		Found:    found,
		Origin:   e.Image.OriginOf(f),
		HiddenBy: e.Image.HiderOf(f),
	})
}

// miss reports a finding that no layer is to blame for. The path may be empty.
func (e *evaluation) miss(path, expected, found string) {
	e.report(report.Finding{Path: path, Expected: expected, Found: found})
}

// report adds a finding, and so fails the check.
func (e *evaluation) report(f report.Finding) {
	e.result.Status = e.result.Status.Worse(report.Fail)
	if len(e.result.Findings) == MaxFindings {
		e.result.More++
		return
	}

	f.Path = printable(f.Path)
	f.Expected = printable(f.Expected)
	f.Found = printable(f.Found)
	e.result.Findings = append(e.result.Findings, f)
}

// abort leaves the check without a verdict, unless err is nil.
func (e *evaluation) abort(err error) {
	if err == nil {
		return
	}
	e.result.Status = report.Error
	e.result.Error = secretscan.Redact(err.Error())
}

// passing reports whether the check has neither a finding nor an error so far.
func (e *evaluation) passing() bool { return e.result.Status == report.Pass }

// printable is for any text of a finding, since a config, a link or a build argument can be long, or hold a secret.
func printable(text string) string { return phrase.Shorten(secretscan.Redact(text), maxText) }

// find lists the files that a path or a glob names in the final view. A path that is missing is a finding, and a glob
// that matches nothing is an error.
func (e *evaluation) find(p pattern, expected string) []*index.File {
	// A name such as /usr/bin/[ or app/[id] stands for itself, if the image has it.
	if _, err := e.tree.Lstat(string(p)); err == nil || !p.isGlob() {
		return e.findExactly(p, expected)
	}

	files := e.tree.Glob(string(p))
	if len(files) == 0 {
		e.abort(fmt.Errorf("the glob %s matches nothing, so the check would prove nothing; correct it", p))
	}
	return files
}

// findExactly is find for a path in which no character is a wildcard.
func (e *evaluation) findExactly(p pattern, expected string) []*index.File {
	f, err := e.tree.Lstat(string(p))
	if err == nil {
		return []*index.File{f}
	}

	// If the file was there once, the finding names the layer that deleted it.
	finding := report.Finding{Path: string(p), Expected: expected, Found: err.Error()}
	for _, n := range e.tree.GlobHistory(index.Quote(string(p))) {
		finding.Origin = e.Image.OriginOf(n.Last())
		finding.HiddenBy = e.Image.HiderOf(n.Last())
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
