package caches

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

var (
	// `rm -rf` is the one use of a cache's path that does not mind it missing.
	forcedRemoval = re(`\brm\s+(?:-\S+\s+)*(?:-[a-zA-Z]*f[a-zA-Z]*|--force)\s…`)
	wholeXDG      = re(`/\.cache/?(?:$|[\s"';&|)])`)
	switchesUser  = re(`(?:^|[\s;&|("'/])(su|runuser|setpriv|sudo|gosu|su-exec|doas|chpst)\s+(?:[^\s\\&|;])`)
	installs      = re(`\b(?:apt(?:-get)?|apk|dnf|microdnf|yum|zypper)\s…`)
	fetchAndRun   = re(`\b(npx|uvx)\s+(?:-\S+\s+)*([^\s-]\S*)`)
)

// survey is what a Dockerfile shows of how it uses the tools.
type survey struct {
	plan     *plan.Plan
	nodes    []*plan.Node
	commands map[*plan.Node]string // of each RUN, with its here-documents
	all      string
	// settings are the copied files that some tool reads its settings from, by the node that brings them in.
	settings map[*plan.Node][]settingsFile
}

type settingsFile struct{ name, text string }

func newSurvey(ctx context.Context, p *plan.Plan) (*survey, error) {
	s := &survey{plan: p, nodes: p.Nodes(), commands: map[*plan.Node]string{}, settings: map[*plan.Node][]settingsFile{}}
	var all strings.Builder
	for _, n := range s.nodes {
		if exec := n.Op.GetExec(); exec != nil {
			s.commands[n] = strings.Join(exec.Meta.Args, " ")
		}
		for i, in := range n.Inputs {
			for _, a := range in.Op.GetFile().GetActions() {
				switch file := a.GetMkfile(); {
				case file == nil:
				case n.Op.GetExec() != nil:
					s.commands[n] += "\n" + string(file.Data)
				default:
					for _, c := range n.Copies(i) {
						s.settings[n] = append(s.settings[n], settingsFile{path.Base(c.Dest), string(file.Data)})
					}
				}
			}
			if in.Folder != nil {
				if err := s.readSettings(ctx, n, i); err != nil {
					return nil, fmt.Errorf("read the build context: %w", err)
				}
			}
		}
		all.WriteString(s.commands[n] + "\n")
	}
	s.all = all.String()
	return s, nil
}

func isSettings(name string) bool {
	return slices.ContainsFunc(tools, func(t *tool) bool { return t.files[name] != nil })
}

func (s *survey) readSettings(ctx context.Context, n *plan.Node, input int) error {
	folder := n.Inputs[input].Folder
	return folder.Walk(ctx, n.Reads(input), func(name string, d fs.DirEntry) error {
		if d.IsDir() && (d.Name() == "node_modules" || d.Name() == ".git") {
			return fs.SkipDir
		}
		as := d.Name()
		for _, c := range n.Copies(input) {
			if c.Src == "/"+name && isSettings(path.Base(c.Dest)) {
				as = path.Base(c.Dest)
			}
		}
		if d.Type().IsRegular() && isSettings(as) {
			// A file that cannot be read will fail the build, with a better message.
			if data, err := limits.ReadFile(filepath.Join(folder.Dir, name)); err == nil {
				s.settings[n] = append(s.settings[n], settingsFile{as, string(data)})
			}
		}
		return nil
	})
}

// objections gives the RUNs that must keep the tool's cache where the Dockerfile expects it, with the reason.
func (s *survey) objections(t *tool) map[*plan.Node]report.LeftAlone {
	found := map[*plan.Node]report.LeftAlone{}
	// A cache's content passes down a stage, so an objection holds for the steps before and after its own.
	spread := func(from *plan.Node, why report.LeftAlone) {
		after := map[*plan.Node]bool{from: true}
		for _, n := range s.nodes {
			after[n] = after[n] || after[n.Parent()]
		}
		for n := from; n != nil; n = n.Parent() {
			after[n] = true
		}
		for n, reached := range after {
			if _, has := found[n]; reached && !has {
				found[n] = why
			}
		}
	}
	fetched := map[string]bool{}
	for _, n := range s.nodes {
		reason := s.objection(t, n)
		for _, m := range fetchAndRun.FindAllStringSubmatch(s.commands[n], -1) {
			if t.runs.MatchString(m[1]) && fetched[m[2]] && reason == "" {
				reason = fmt.Sprintf("`%s %s` may count on what an earlier step put into the cache", m[1], m[2])
			}
		}
		for _, m := range fetchAndRun.FindAllStringSubmatch(s.commands[n], -1) {
			fetched[m[2]] = true
		}
		if reason != "" {
			spread(n, report.LeftAlone{Tool: t.name, Line: n.Line(), Reason: reason})
		}
		for i, in := range n.Inputs {
			for _, read := range n.Reads(i) {
				if in != n.Parent() && in.Folder == nil && s.namesHome(t, "/"+read) {
					spread(in, report.LeftAlone{Tool: t.name, Line: n.Line(), Reason: "a later step takes the cache from this stage"})
				}
			}
		}
	}
	config := s.plan.Config.Config
	start := strings.Join(slices.Concat(config.Entrypoint, config.Cmd), " ")
	if m := fetchAndRun.FindStringSubmatch(start); m != nil && t.runs.MatchString(m[1]) && fetched[m[2]] {
		spread(s.plan.Root, report.LeftAlone{Tool: t.name, Line: s.plan.Root.Line(), Reason: fmt.Sprintf("the image starts with `%s %s`, which runs from the cache", m[1], m[2])})
	}
	return found
}

func (s *survey) namesHome(t *tool, text string) bool {
	return matches(t.home, text) || t.underXDG && wholeXDG.MatchString(text) && t.runs.MatchString(s.all)
}

func (s *survey) objection(t *tool, n *plan.Node) string {
	command := s.commands[n]
	for _, m := range n.Op.GetExec().GetMounts() {
		if s.namesHome(t, m.Dest) {
			return "the Dockerfile has its own mount at " + m.Dest
		}
	}
	for _, a := range n.Op.GetFile().GetActions() {
		if dest := a.GetCopy().GetDest(); s.namesHome(t, dest) {
			return "the Dockerfile seeds the cache at " + dest
		}
	}
	for _, f := range s.settings[n] {
		if matches(t.files[f.name], f.text) {
			return f.name + " has its own cache settings"
		}
	}
	for _, name := range slices.Concat(t.variables, t.also) {
		if assigns(command, name) {
			return "the step sets " + name + " itself"
		}
	}
	switch {
	case command == "":
	case s.namesHome(t, forcedRemoval.ReplaceAllString(command, "")):
		return "the step names the cache's default path"
	case matches(t.sets, command), t.underXDG && assigns(command, "XDG_CACHE_HOME"):
		return "the step has its own cache settings"
	case matches(t.offline, command):
		return "one step fills the cache for another, and a cached step leaves a mount empty"
	case t.offline != nil && n.Op.GetExec().Network == pb.NetMode_NONE && t.runs.MatchString(command):
		return "the step runs the tool without a network, so it may count on the cache"
	}
	return ""
}

func assigns(command, variable string) bool {
	return strings.Contains(strings.ToLower(command), strings.ToLower(variable)+"=")
}

// stepObjection is a reason that holds for one RUN and no other.
func (s *survey) stepObjection(t *tool, n *plan.Node) string {
	names := slices.Concat(t.variables, t.also)
	if t.underXDG && t.runs.MatchString(s.all) {
		names = append(names, "XDG_CACHE_HOME")
	}
	for _, name := range names {
		if _, set := n.Env(name); set {
			return "the Dockerfile sets " + name
		}
	}
	for name := range t.fixed {
		if value, _ := n.Env(name); value == "symlink" {
			return "the Dockerfile sets " + name + "=symlink"
		}
	}
	return ""
}

// userSwitch names the command with which a RUN changes its user, which would mix the owners in a cache.
func (s *survey) userSwitch(n *plan.Node) string {
	if m := switchesUser.FindStringSubmatch(installs.ReplaceAllString(s.commands[n], "")); m != nil {
		return m[1]
	}
	return ""
}

// npm ends every failure by naming its log file, which is in the cache.
var logPointer = regexp.MustCompile(`(?m)^.*/_logs\b.*$`)

// Blames reports whether a failed step's log points at one of the mounts that the step had.
func Blames(log, root string, mounts []*Mount) bool {
	log = logPointer.ReplaceAllString(log, "")
	return slices.ContainsFunc(mounts, func(m *Mount) bool {
		return strings.Contains(log, path.Join(root, m.Tool)+"/") || matches(m.tool.home, log) || matches(m.tool.symptom, log) ||
			m.tool.underXDG && wholeXDG.MatchString(strings.ReplaceAll(log, ":", " "))
	})
}

// Recognise names the tool whose cache is at a path of an image, or gives "".
func Recognise(dir string) string {
	if dir == "/var/lib/apt/lists" {
		return apt
	}
	for _, t := range tools {
		if at := t.home.FindStringIndex(dir); at != nil && at[1] == len(dir) && !strings.Contains(dir, "/.yarn/") && !strings.Contains(dir, "/node_modules/") {
			return t.name
		}
	}
	return ""
}
