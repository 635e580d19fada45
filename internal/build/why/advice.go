package why

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// installer is a command that installs packages, and that reads few of a project's files, or none.
type installer struct {
	command *regexp.Regexp
	// manifests are the names of the files that it reads, with wildcards.
	manifests []string
}

// wholeCommand ends a pattern for a command that has only flags after it.
const wholeCommand = `(\s+-\S+)*\s*($|[;&|])`

var installers = []installer{
	{
		command: regexp.MustCompile(`\b((npm|pnpm|bun) (ci|install|i)|yarn( install)?)` + wholeCommand),
		manifests: []string{
			"package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-*.yaml", "yarn.lock", "bun.lock*", ".npmrc", ".yarnrc*",
		},
	},
	{command: regexp.MustCompile(`\bpip3? install\b[^;&|]*\s(-r|--requirement)\b`), manifests: []string{"*requirements*.txt", "constraints*.txt"}},
	{
		command:   regexp.MustCompile(`\b(uv sync|poetry install|pipenv (install|sync))\b`),
		manifests: []string{"pyproject.toml", "uv.lock", "poetry.lock", "Pipfile*"},
	},
	{command: regexp.MustCompile(`\bgo mod download\b`), manifests: []string{"go.mod", "go.sum", "go.work*"}},
	{command: regexp.MustCompile(`\bcargo fetch\b`), manifests: []string{"Cargo.toml", "Cargo.lock"}},
	{command: regexp.MustCompile(`\bbundle install\b`), manifests: []string{"Gemfile*", "*.gemspec"}},
	{command: regexp.MustCompile(`\bcomposer install\b`), manifests: []string{"composer.json", "composer.lock"}},
	{command: regexp.MustCompile(`\bmvnw?\b[^;&|]*\bdependency:`), manifests: []string{"pom.xml"}},
	{command: regexp.MustCompile(`\bdotnet restore\b`), manifests: []string{"*.csproj", "*.sln", "packages.lock.json"}},

	// These name their packages themselves.
	{command: regexp.MustCompile(`\b(apt-get|apt|dnf|microdnf|yum|zypper)(\s+-\S+)*\s+install\b|\bapk(\s+-\S+)*\s+add\b`)},
	{command: regexp.MustCompile(`\b(pip3? install|npm (install|i))(\s+-[^r\s]\S*)*\s+[A-Za-z@]`)},
}

// advice says how the same change of files could cost less.
func (c *cause) advice() []string {
	i := slices.IndexFunc(c.changes, func(c change) bool { return c.Kind == report.ReasonFiles })
	if i < 0 {
		return nil
	}
	files := c.changes[i]
	if slices.ContainsFunc(files.Files, func(f report.FileChange) bool { return f.Change == fileIgnored }) {
		return nil // the user has just seen to it
	}

	advice := c.whatToIgnore(files.subjects)
	if move := c.whatToMove(files.subjects); move != "" {
		advice = append(advice, move)
	}
	return advice
}

var logFile = regexp.MustCompile(`\.log(\.\d+)?$`)

// noisePattern gives the pattern that would ignore a file that changes by itself, or "" for any other file.
func noisePattern(name string) string {
	switch {
	case name == ".git" || strings.HasPrefix(name, ".git/"):
		return ".git"
	case strings.Contains(name+"/", "/.git/"):
		return "**/.git"
	case strings.HasSuffix(name, ".log"):
		return "**/*.log"
	case logFile.MatchString(name):
		return "**/*.log.*"
	default:
		return ""
	}
}

func (c *cause) whatToIgnore(changed []string) []string {
	var patterns []string
	for _, name := range changed {
		pattern := noisePattern(name)
		if pattern == "" || slices.Contains(patterns, pattern) {
			continue
		}

		// A step that names such a file means to have it.
		if !strings.Contains(c.first.Step.Instruction, strings.Trim(pattern, "*/")) {
			patterns = append(patterns, pattern)
		}
	}

	if patterns == nil {
		return nil
	}
	return []string{fmt.Sprintf("add %s to %s, unless the build needs it", strings.Join(patterns, " and "), c.first.build.opts.IgnoreFile)}
}

// whatToMove finds an install that ran only because it stands below the copy of a whole folder.
func (c *cause) whatToMove(changed []string) string {
	wide := c.first
	if !wide.Wide {
		return ""
	}

	for _, s := range c.steps {
		if !s.standsOn(wide) || !s.isRun() {
			continue
		}
		i := slices.IndexFunc(installers, func(tool installer) bool { return tool.command.MatchString(s.Step.Instruction) })
		if i < 0 || slices.ContainsFunc(changed, installers[i].reads) {
			continue
		}

		place := problem.Place(wide.build.plan.File, wide.Step.Line)
		manifests := installers[i].manifestsAmong(wide.Files)
		if len(manifests) == 0 {
			return fmt.Sprintf("move the copy at %s below the install at line %d, unless that needs its files", place, s.Step.Line)
		}
		return fmt.Sprintf("copy only %s before the install at line %d, and move the copy at %s below it", manifests, s.Step.Line, place)
	}
	return ""
}

func (s *step) standsOn(other *step) bool {
	for s = s.parent; s != nil; s = s.parent {
		if s == other {
			return true
		}
	}
	return false
}

func (tool installer) reads(name string) bool {
	return slices.ContainsFunc(tool.manifests, func(pattern string) bool {
		matched, _ := path.Match(pattern, path.Base(name)) // the patterns are well formed
		return matched
	})
}

// manifestsAmong names the first few of the files that the tool reads.
func (tool installer) manifestsAmong(files []plan.File) string {
	const most = 4

	var names []string
	for _, file := range files {
		if tool.reads(file.Name) && !strings.Contains(file.Name, "node_modules/") {
			names = append(names, file.Name)
		}
	}

	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and the like"
	}
	return strings.Join(names, " and ")
}
