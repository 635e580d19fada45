package caches

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/report"
)

// wholeXDG is ~/.cache itself, and nothing within it.
var wholeXDG = re(`/\.cache/?(?:$|[\s"';&|)])`)

// objections gives the steps that must keep the tool's cache where the Dockerfile expects it, with the reason.
func (s *survey) objections(t *tool) map[*step]report.LeftAlone {
	raised := s.raise(t)

	// A cache's content passes down a stage, so an objection holds for the steps after and before its own.
	after := map[*step]report.LeftAlone{}
	for _, st := range s.steps {
		if why := cmp.Or(after[st.parent], raised[st]); why.Reason != "" {
			after[st] = why
		}
	}
	for _, st := range slices.Backward(s.steps) {
		why, ok := raised[st]
		if !ok {
			continue
		}
		after[st] = cmp.Or(after[st], why)
		raised[st.parent] = cmp.Or(raised[st.parent], why)
	}
	return after
}

// raise gives each objection, by the step whose file system it is about.
func (s *survey) raise(t *tool) map[*step]report.LeftAlone {
	raised := map[*step]report.LeftAlone{}
	object := func(about *step, line int, reason string) {
		if _, has := raised[about]; !has && reason != "" {
			raised[about] = report.LeftAlone{Tool: t.name, Line: line, Reason: reason}
		}
	}

	fetched := map[string]bool{}
	for _, st := range s.steps {
		object(st, st.Line(), s.objection(t, st))
		if again := t.fetchedAgain(st.script, fetched); again != "" {
			object(st, st.Line(), fmt.Sprintf("`%s` may count on what an earlier step put into the cache", again))
		}
		for _, fetch := range t.fetchesIn(st.script) {
			fetched[fetch.name] = true
		}

		for i, in := range st.Inputs {
			from := s.byNode[in]
			if from == st.parent || in.Folder != nil {
				continue
			}
			if slices.ContainsFunc(st.Reads(i), func(read string) bool { return s.namesHome(t, from, "/"+read) }) {
				object(from, st.Line(), "a later step takes the cache from this stage")
			}
		}
	}

	if last := s.byNode[s.plan.Root]; last != nil {
		object(last, last.Line(), s.startObjection(t, last, fetched))
	}
	return raised
}

// fetch is a command such as `npx NAME`.
type fetch struct{ command, name string }

func (t *tool) fetchesIn(sc script) []fetch {
	if t.fetches == nil {
		return nil
	}

	var fetches []fetch
	for _, line := range sc.lines {
		for _, match := range t.fetches.FindAllStringSubmatch(line, -1) {
			fetches = append(fetches, fetch{match[1], match[2]})
		}
	}
	return fetches
}

// fetchedAgain gives a command of the script that runs one of the fetched packages, or "".
func (t *tool) fetchedAgain(sc script, fetched map[string]bool) string {
	for _, f := range t.fetchesIn(sc) {
		if fetched[f.name] {
			return f.command + " " + f.name
		}
	}
	return ""
}

// startObjection is a reason why the running image needs the cache.
func (s *survey) startObjection(t *tool, last *step, fetched map[string]bool) string {
	if again := t.fetchedAgain(s.start, fetched); again != "" {
		return fmt.Sprintf("the image starts with `%s`, which runs from the cache", again)
	}

	// The images of Maven and Gradle start their tool, which says nothing about one that is built on them.
	inherited := last.base != nil && slices.Equal(last.base.Config.Config.Cmd, s.plan.Config.Config.Cmd) &&
		slices.Equal(last.base.Config.Config.Entrypoint, s.plan.Config.Config.Entrypoint)
	if t.userHome != nil && !inherited && matches(t.runs, s.start.lines...) {
		return "the image starts with " + t.name + ", which needs the cache"
	}
	return ""
}

// namesHome reports whether one of the texts has the cache's default path, as that is at a step.
func (s *survey) namesHome(t *tool, at *step, texts ...string) bool {
	if t.userHome != nil {
		// Read a home that a variable has moved as the usual one.
		if dir := strings.TrimSuffix(at.env[t.userHome.variable], "/"); path.IsAbs(dir) {
			texts = []string{strings.ReplaceAll(strings.Join(texts, "\n"), dir, "/"+t.userHome.name)}
		}
	}
	return matches(t.home, texts...) || t.underXDG && s.named[t] && matches(wholeXDG, texts...)
}

// objection is a reason that one step gives to leave a tool alone in its whole stage.
func (s *survey) objection(t *tool, st *step) string {
	for _, m := range st.Op.GetExec().GetMounts() {
		if s.namesHome(t, st, m.Dest) {
			return "the Dockerfile has its own mount at " + m.Dest
		}
	}
	for _, action := range st.Op.GetFile().GetActions() {
		if c := action.GetCopy(); c != nil && s.namesHome(t, st, copyTarget(c)) {
			return "the Dockerfile seeds the cache at " + c.Dest
		}
	}
	for _, rule := range t.files {
		if slices.ContainsFunc(st.files, func(f file) bool { return f.name == rule.name && rule.pattern.MatchString(f.text) }) {
			return rule.name + " " + rule.reason
		}
	}

	if !st.isRun() {
		return ""
	}
	return s.commandObjection(t, st)
}

// copyTarget is the path that a copy writes. A source with an extension, such as settings.xml, is taken for a file.
func copyTarget(c *pb.FileActionCopy) string {
	name := path.Base(c.Src)
	if strings.HasSuffix(c.Dest, "/") && strings.LastIndex(name, ".") > 0 {
		return c.Dest + name
	}
	return c.Dest
}

func (s *survey) commandObjection(t *tool, st *step) string {
	for _, name := range slices.Concat(t.variables, t.also) {
		if st.assigns(name) {
			return "the step sets " + name + " itself"
		}
	}

	lines := st.lines
	if t == maven {
		// Maven takes more arguments from these.
		lines = append(slices.Clip(lines), "mvn "+st.env[mavenOptions]+" "+st.env["MAVEN_ARGS"])
	}

	switch {
	case s.namesHome(t, st, st.lines...):
		return "the step names the cache's default path"
	case matches(t.sets, lines...), t.underXDG && st.assigns("XDG_CACHE_HOME"):
		return "the step has its own cache settings"
	case matches(t.offline, lines...):
		return "one step fills the cache for another, and a cached step leaves a mount empty"
	case matches(t.keeps, lines...), t == uv && slices.ContainsFunc(st.commands, s.runsUVScript):
		return "the step puts something into the cache that later steps or the running image may need"
	case t.offline != nil && st.Op.GetExec().Network == pb.NetMode_NONE && matches(t.runs, st.lines...):
		return "the step runs the tool without a network, so it may count on the cache"
	}
	return ""
}

// assigns reports whether the script gives a variable a value, in either letter case.
func (sc script) assigns(variable string) bool {
	assignment := strings.ToLower(variable) + "="
	return slices.ContainsFunc(sc.lines, func(line string) bool { return strings.Contains(strings.ToLower(line), assignment) })
}

var (
	inlineMetadata = re(`(?m)^# /// script\s*$`)
	uvShebang      = re(`^#!.*\buv\s+run\b`)
)

// runsUVScript reports whether a command has uv make a script's environment, which is in the cache, without --script.
func (s *survey) runsUVScript(c command) bool {
	name := c.uvRunFile()
	if name == "" {
		return matches(uvShebang, s.texts[c.program]...)
	}

	texts, known := s.texts[name]
	return !known || matches(inlineMetadata, texts...)
}

// uvRunFile names the Python file that `uv run` is given, or gives "".
func (c command) uvRunFile() string {
	at := slices.Index(c.args, "run")
	if c.program != "uv" || at < 0 {
		return ""
	}

	for _, arg := range c.args[at+1:] {
		if strings.HasPrefix(arg, "python") || arg == "pytest" {
			break
		}
		if path.Ext(arg) == ".py" {
			return path.Base(arg)
		}
	}
	return ""
}

// stepObjection is a reason that holds for one RUN and no other. A lasting one is true of the steps after it too.
func (s *survey) stepObjection(t *tool, st *step) (reason string, lasting bool) {
	names := slices.Concat(t.variables, t.also)
	if t.underXDG && s.named[t] {
		names = append(names, "XDG_CACHE_HOME")
	}
	for _, name := range names {
		if _, set := st.variable(name); set {
			return "the Dockerfile sets " + name, true
		}
	}

	// With these values, the tool links into its cache.
	for _, name := range slices.Sorted(maps.Keys(t.fixed)) {
		if value, _ := st.variable(name); value == "symlink" || value == "global" || value == "true" {
			return "the Dockerfile sets " + name + "=" + value, true
		}
	}

	if t.userHome != nil && t.userHome.inPlace && s.namesHome(t, st, st.asides...) {
		return "the step removes the cache's folder or looks for it, which a mount in that place would spoil", false
	}
	return t.userHome.objection(st), true
}

// userSwitch names the command with which a RUN changes its user, which would mix the owners in a cache.
func (sc script) userSwitch() string {
	if at := slices.IndexFunc(sc.commands, command.switchesUser); at >= 0 {
		return sc.commands[at].program
	}
	return ""
}

// cleans reports whether the script empties the tool's cache.
func (sc script) cleans(t *tool) bool {
	removes := func(aside string) bool { return strings.HasPrefix(aside, "rm ") && matches(t.cleans, aside) }
	return matches(t.cleans, sc.lines...) || slices.ContainsFunc(sc.asides, removes)
}
