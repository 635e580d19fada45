// Package annotations renders a run's faults as GitHub workflow commands, which put each on its line in a pull request.
package annotations

import (
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/output/summary"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// GitHub cuts a message at 4,096 characters and a title at 255. A log is kept short, so that its end is never what goes.
const (
	messageLength = 4000
	titleLength   = 250
	logLength     = 3000
)

// Write renders one command a line. The prefix is the project folder, relative to the repository's root.
//
// GitHub shows only the first ten errors of a step. So every failure comes before the Dockerfile lines that are
// to blame for one.
func Write(w io.Writer, run *report.Run, prefix string) error {
	var failures, causes, warnings, notices []annotation
	for _, p := range run.Errors {
		failures = append(failures, fromProblem("error", run.Project, p))
	}

	for _, img := range run.Images {
		name := strings.TrimSpace(img.Name + " " + img.Platform)
		if img.Error != nil {
			failures = append(failures, fromProblem("error", name+" could not be built", *img.Error))
		}
		for _, c := range img.Checks {
			if c.Status != report.Pass {
				failure := fromCheck(name, c)
				failures = append(failures, failure)
				causes = append(causes, blamed(failure.title, c)...)
			}
		}
		for _, p := range img.Warnings {
			warnings = append(warnings, fromProblem("warning", name, p))
		}
		if img.Update != nil {
			notices = append(notices, fromUpdate(name, *img.Update))
		}
	}
	for _, c := range summary.Of(run, false).Causes.Listed {
		if len(c.Advice) > 0 {
			notices = append(notices, fromCause(c))
		}
	}

	for _, a := range slices.Concat(failures, causes, warnings, notices) {
		if _, err := fmt.Fprintln(w, a.command(prefix)); err != nil {
			return err
		}
	}
	return nil
}

type annotation struct {
	level   string // error, warning or notice
	title   string
	file    string
	line    int
	message []string // a line each
}

func fromProblem(level, title string, p report.Problem) annotation {
	log := phrase.Lines(phrase.Tail(p.Excerpt, 20))
	for len(log) > 1 && len(strings.Join(log, "\n")) > logLength {
		log = log[1:]
	}

	message := append(phrase.Lines(p.Message), log...)
	return annotation{level: level, title: title, file: p.File, line: p.Line, message: message}
}

func fromCheck(image string, c report.Check) annotation {
	outcome := "could not be evaluated"
	if c.Status == report.Fail {
		outcome = "failed"
	}

	title := fmt.Sprintf("%s: check %s: %s", image, outcome, c.Name)
	return annotation{level: "error", title: title, file: c.File, line: c.Line, message: phrase.Details(c)}
}

// fromUpdate stands on the line that costs most.
func fromUpdate(image string, u report.Update) annotation {
	const mostParts = 5

	a := annotation{level: "notice", title: image + ": update", message: []string{phrase.Update(u)}}
	if len(u.Lines) > 0 {
		a.file = u.Lines[0].File
		a.line = u.Lines[0].Line
	}

	for _, l := range u.Lines[:min(len(u.Lines), mostParts)] {
		a.message = append(a.message, phrase.Origin(l.Origin)+": "+phrase.UpdatePart(l.Bytes, l.Unchanged))
	}
	for _, p := range u.Packages[:min(len(u.Packages), mostParts)] {
		a.message = append(a.message, phrase.Package(p)+": "+phrase.UpdatePart(p.Bytes, p.Unchanged))
	}
	return a
}

func fromCause(c summary.Cause) annotation {
	message := append([]string{c.Plain(phrase.Shorten(c.Instruction, titleLength))}, c.Advice...)
	return annotation{level: "notice", title: c.Image + ": why steps ran", file: c.File, line: c.Line, message: message}
}

// blamed marks each Dockerfile line that put a finding's path there, since that is usually the line under review.
func blamed(title string, c report.Check) []annotation {
	var all []annotation
	for _, f := range c.Findings {
		o := f.Origin
		if o == nil || o.File == "" || o.Line == 0 {
			continue
		}

		i := slices.IndexFunc(all, func(a annotation) bool { return a.file == o.File && a.line == o.Line })
		if i < 0 {
			i = len(all)
			opening := "This line breaks " + problem.Place(c.File, c.Line) + "."
			all = append(all, annotation{level: "error", title: title, file: o.File, line: o.Line, message: []string{opening}})
		}
		all[i].message = append(all[i].message, phrase.Finding(f))
	}
	return all
}

// The escapes of the syntax of workflow commands.
var (
	escapeMessage  = strings.NewReplacer("%", "%25", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

// command gives "::LEVEL file=FILE,line=LINE,title=TITLE::MESSAGE".
func (a annotation) command(prefix string) string {
	var properties, lines []string
	if file, ok := inRepository(prefix, a.file); ok {
		properties = append(properties, "file="+escapeProperty.Replace(plain(file)))
		if a.line > 0 {
			properties = append(properties, fmt.Sprint("line=", a.line))
		}
	} else if a.file != "" {
		// GitHub cannot point at a file outside the repository, so the message names it.
		lines = append(lines, plain(problem.Place(a.file, a.line)))
	}

	title := phrase.Shorten(plain(a.title), titleLength)
	properties = append(properties, "title="+escapeProperty.Replace(title))

	for _, line := range a.message {
		lines = append(lines, plain(line))
	}
	message := strings.Join(lines, "\n")
	if message == "" {
		// The runner drops an annotation that has no message.
		message = plain(a.title)
	}
	message = phrase.Shorten(message, messageLength)

	return fmt.Sprintf("::%s %s::%s", a.level, strings.Join(properties, ","), escapeMessage.Replace(message))
}

// plain makes text safe for a log. Text inside a command needs that too, since the runner prints the decoded message.
func plain(text string) string { return phrase.Inert(phrase.Escape(text)) }

// inRepository gives a project's file relative to the repository's root, and whether it lies beneath that.
func inRepository(prefix, file string) (string, bool) {
	joined := path.Join(filepath.ToSlash(prefix), filepath.ToSlash(file))
	return joined, file != "" && !filepath.IsAbs(file) && filepath.IsLocal(joined)
}
