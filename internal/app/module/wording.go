package module

import (
	"regexp"
	"strings"

	"github.com/layerproof/layerproof/report"
)

// Wording puts the pipeline's messages, which are written for the command line, into the terms of one Dagger call.
type Wording struct {
	// CallDir is the folder into which the call copies its arguments. Each has a folder of its own there.
	CallDir string
	// UserDir is the copy of the folder that the user's paths start from. It is empty for a call without a project.
	UserDir string
}

// advice pairs what the command line advises with what does the same in Dagger. The first that matches is taken.
var advice = strings.NewReplacer(
	"name the project file with -f", "name the project's folder with --source or its file with --file",
	"run init in the folder that has them", "name the folder that has them with --source",
	"name it with -f", "name it with --file",
	"; choose another output folder with -o", "",
	", or choose another output folder with -o", "",
	"give another output folder with -o or, if", "export the report to another folder or, if",
	"give --var ", "give --vars ",
	"give --ca-bundle none", "leave --ca-bundle out",
	"give --ssh default", "give --ssh $SSH_AUTH_SOCK",
	"; give the values with --annotation", "; give them with `with-checkout`",
	"`layerproof init`", "`dagger call scaffold`",
	"`layerproof pin`", "`dagger call lock --create`",
	"`layerproof pin ", "`dagger call lock ",
	"`layerproof check`", "`dagger call verify`",
	"`layerproof plan`", "`dagger call plan`",
	"`layerproof compare`", "`dagger call compare`",
	"`layerproof publish", "`dagger call publish",
	"`layerproof cache clear`", "`dagger call clear-cache`",
)

// Text rewords a message.
func (w Wording) Text(message string) string {
	if strings.Contains(message, w.CallDir) {
		message = w.withUsersPaths(message)
	}
	return advice.Replace(message)
}

func (w Wording) withUsersPaths(message string) string {
	if w.UserDir != "" {
		message = replaceFolder(message, regexp.QuoteMeta(w.UserDir), "the source")
	}

	callDir := regexp.QuoteMeta(w.CallDir)
	message = replaceFolder(message, callDir+`/(?:folder \d+|[\w-]+)`, "the given folder")
	return replaceFolder(message, callDir, "the module's working folder")
}

// replaceFolder makes the paths beneath a folder relative, and gives the folder itself a name.
func replaceFolder(message, pattern, name string) string {
	// A sibling's name may start with the folder's, so the match runs on to the end of the name.
	found := regexp.MustCompile(pattern + `(/|[\w-]*)`)
	return found.ReplaceAllStringFunc(message, func(match string) string {
		switch found.FindStringSubmatch(match)[1] {
		case "/":
			return ""
		case "":
			return name
		default:
			return match
		}
	})
}

// Document rewords the messages in a document of package report. It leaves excerpts alone, which quote the user.
func (w Wording) Document(document any) {
	switch d := document.(type) {
	case *report.Run:
		if d != nil {
			w.run(d)
		}
	case *report.Comparison:
		if d != nil {
			w.problem(d.Error)
		}
	case *report.Pins:
		if d != nil {
			w.problems(d.Stale)
		}
	case *report.Plan:
		if d != nil {
			w.plan(d)
		}
	}
}

func (w Wording) run(run *report.Run) {
	w.problems(run.Errors)

	for _, img := range run.Images {
		w.problem(img.Error)
		w.problems(img.Warnings)
		for i := range img.Checks {
			img.Checks[i].Error = w.Text(img.Checks[i].Error)
		}
		if img.Reuse != nil {
			img.Reuse.Reason = w.Text(img.Reuse.Reason)
		}
	}
}

func (w Wording) plan(plan *report.Plan) {
	for _, img := range plan.Images {
		w.problems(img.Warnings)
	}
}

func (w Wording) problems(problems []report.Problem) {
	for i := range problems {
		w.problem(&problems[i])
	}
}

func (w Wording) problem(p *report.Problem) {
	if p == nil {
		return
	}

	p.File = w.Text(p.File)
	p.Message = w.Text(p.Message)
}
