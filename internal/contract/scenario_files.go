package contract

import (
	"errors"
	"path"
	"regexp"
	"strings"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// fileStep is a path, tree, absent or content check on the running container. The helper lists the files that the
// check could look at, and the check is then evaluated on an image of just those.
type fileStep struct {
	kind kind
	verb string
}

func (f *fileStep) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	f.verb = key
	d.Decode(key, n, f.kind)

	for _, k := range n.Keys {
		if k.Text == "when" || k.Text == "name" {
			d.Errorf(k.Line, "a step cannot have `%s`; give it to the scenario", k.Text)
		}
	}
	if a, ok := f.kind.(*absentCheck); ok {
		if a.Scope == "layers" {
			d.Errorf(n.Line, "a running container has no layers to look in; remove `scope`")
		}
		a.Scope = "final"
	}
}

func (f *fileStep) action(e *evaluation, _ *scenarioCheck) (action, error) {
	return action{
		Action:  helper.Action{List: f.selections()},
		goal:    "to list the container's files",
		inspect: func(o helper.Outcome) error { return f.judge(e, o.Files) },
	}, nil
}

func (f *fileStep) selections() []helper.Selection {
	var paths, except []pattern
	var wanted helper.Selection
	switch k := f.kind.(type) {
	case *pathCheck:
		paths = k.Paths
		wanted.Content = len(k.SHA256) > 0
	case *treeCheck:
		paths, except = k.Paths, k.Except
		wanted.Beneath = true
	case *absentCheck:
		paths, except = k.Paths, k.Except
	case *contentCheck:
		paths, except = k.Paths, k.Except
		wanted.Content = true
	}

	selections := selectEach(paths, wanted)
	selections = append(selections, selectEach(except, helper.Selection{})...)
	// These give owners their names.
	return append(selections, selectEach([]pattern{passwdFile, groupFile}, helper.Selection{Content: true})...)
}

func selectEach(patterns []pattern, wanted helper.Selection) []helper.Selection {
	var selections []helper.Selection
	for _, p := range patterns {
		for _, spelling := range index.ExpandBraces(string(p)) {
			wanted.Parts = nil
			for name := range strings.FieldsFuncSeq(path.Clean(spelling), func(r rune) bool { return r == '/' }) {
				wanted.Parts = append(wanted.Parts, helper.Part{Name: name, Pattern: widenGlob(name)})
			}
			selections = append(selections, wanted)
		}
	}
	return selections
}

// globToken is an escaped character, a class in brackets, or any other character.
var globToken = regexp.MustCompile(`(?s)\\.|\[[!^]?(?:\\.|.)(?:\\.|[^\]])*\]|.`)

// widenGlob gives a regular expression that matches at least the names that one component of a glob does, since the
// helper has no library for globs. It gives "" for a plain name.
func widenGlob(component string) string {
	if !index.IsGlob(component) {
		return ""
	}

	expression, depth := "", 0
	for _, token := range globToken.FindAllString(component, -1) {
		switch {
		case token == "*":
			expression += ".*"
		case token == "?" || token[0] == '[':
			expression += "."
		case token == "{":
			depth++
			expression += "(?:"
		case token == "," && depth > 0:
			expression += "|"
		case token == "}" && depth > 0:
			depth--
			expression += ")"
		default:
			expression += regexp.QuoteMeta(strings.TrimPrefix(token, `\`))
		}
	}
	return "(?s)^" + expression + "$"
}

func (f *fileStep) judge(e *evaluation, files []helper.Entry) error {
	img, err := snapshotImage(files)
	if err != nil {
		return err
	}

	result := evaluateAll(e.ctx, Subject{Image: img}, []*check{{kind: f.kind, kindName: f.verb}})[0]
	if result.Error != "" {
		return errors.New(result.Error)
	}

	// The snapshot has only a part of the files, and its one layer says nothing of the image.
	e.saw("%s %s: %s", f.verb, f.kind.subject(), strings.Replace(result.Evidence, "in the final view", "listed", 1))
	for _, finding := range result.Findings {
		finding.Origin = nil
		e.report(finding)
	}
	e.result.More += result.More
	return nil
}
