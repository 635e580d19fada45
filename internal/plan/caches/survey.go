package caches

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/plan"
)

// survey is what a Dockerfile shows of how it uses the tools.
type survey struct {
	plan *plan.Plan
	// steps has one for each node, after those of its inputs.
	steps  []*step
	byNode map[*plan.Node]*step
	// start is the command that the Dockerfile gives the image.
	start script
	// named has the tools that some command names.
	named map[*tool]bool
	// texts are the contents of all the steps' files, by name.
	texts map[string][]string
}

// step is a node of the plan. The script's files include the settings and scripts that the node copies or mounts.
type step struct {
	*plan.Node
	script
	parent *step
	base   *plan.Base
	// text is a RUN's command as it is written, with its here-documents.
	text string
	// env has the variables of the latest RUN, by their names in upper case.
	env map[string]string
}

func newSurvey(ctx context.Context, p *plan.Plan) (*survey, error) {
	s := &survey{plan: p, byNode: map[*plan.Node]*step{}, named: map[*tool]bool{}, texts: map[string][]string{}}
	for _, n := range p.Nodes() {
		st := newStep(n, s.byNode[n.Parent()])
		s.steps = append(s.steps, st)
		s.byNode[n] = st
	}

	config := p.Config.Config
	s.start = readScript(slices.Concat(config.Entrypoint, config.Cmd), nil, func(string) (string, bool) { return "", false })

	finder := newFileFinder(s.wantedFiles())
	for _, st := range s.steps {
		copied, err := finder.broughtBy(ctx, st.Node)
		if err != nil {
			return nil, fmt.Errorf("read the build context: %w", err)
		}
		st.files = append(st.files, copied...)

		for _, f := range st.files {
			s.texts[f.name] = append(s.texts[f.name], f.text)
		}
		for _, t := range tools {
			s.named[t] = s.named[t] || matches(t.runs, st.lines...)
		}
	}
	return s, nil
}

func newStep(n *plan.Node, parent *step) *step {
	st := &step{Node: n, parent: parent, base: n.Base}
	if parent != nil {
		st.base = parent.base
		st.env = parent.env
	}

	documents := hereDocuments(n)
	meta := n.Op.GetExec().GetMeta()
	if meta == nil {
		st.files = documents
		return st
	}

	st.text = strings.Join(meta.Args, " ")
	for _, document := range documents {
		st.text += "\n" + document.text
	}
	st.env = map[string]string{}
	for _, pair := range meta.Env {
		name, value, _ := strings.Cut(pair, "=")
		st.env[strings.ToUpper(name)] = value
	}
	st.script = readScript(meta.Args, documents, st.variable)
	return st
}

// variable gives a RUN's value of a variable, in either letter case.
func (st *step) variable(name string) (string, bool) {
	value, set := st.env[strings.ToUpper(name)]
	return value, set
}

func (st *step) isRun() bool { return st.Op.GetExec() != nil }

// user is who a RUN runs as, with one name for root.
func (st *step) user() string {
	if st.AsRoot() {
		return "root"
	}
	return st.Op.GetExec().Meta.User
}

// hereDocuments gives those that a RUN runs or a COPY copies.
func hereDocuments(n *plan.Node) []file {
	var files []file
	for i, in := range n.Inputs {
		for _, action := range in.Op.GetFile().GetActions() {
			made := action.GetMkfile()
			if made == nil {
				continue
			}

			files = append(files, file{path.Base(made.Path), string(made.Data)})
			for _, c := range n.Copies(i) {
				files = append(files, file{path.Base(c.Dest), string(made.Data)})
			}
		}
	}
	return files
}

// wantedFiles names the files that a rule may ask about: the tools' settings, and what may be a script of uv's.
func (s *survey) wantedFiles() map[string]bool {
	wanted := map[string]bool{}
	for _, t := range tools {
		for _, rule := range t.files {
			wanted[rule.name] = true
		}
	}
	for _, st := range s.steps {
		for _, c := range st.commands {
			wanted[c.program] = true
			wanted[c.uvRunFile()] = true
		}
	}
	return wanted
}
