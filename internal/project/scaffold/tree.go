package scaffold

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project/buildfile"
)

// tree is what a repository has for a project file. Its paths are relative, with slashes.
type tree struct {
	folders, dockerfiles []string
	// buildFiles are the Compose and bake files that Docker finds without -f.
	buildFiles []string
	// passedOver says what is not listed though the user may expect it.
	passedOver []string
}

var (
	// dockerfileName has the "web" of web.Dockerfile or of Dockerfile.web as its first or second group.
	dockerfileName = regexp.MustCompile(`(?i)^(?:(.+)[._-])?(?:docker|container)file(?:[._-](.+))?$`)

	templateName = regexp.MustCompile(`(?i)[._-](template|tmpl|tpl|j2|jinja2?|erb|ejs|hbs|mustache|m4|in|dist|example|sample)$|(^|/)template[._-][^/]*$|\{\{`)
	// templateText matches the marks of template engines at the start of a line or in a FROM. A RUN may have them for its own ends.
	templateText = regexp.MustCompile(`(?im)^\s*(\{\{|\{%|<%)|^FROM\s[^#\n]*(\{\{|<%|%%\w+%%|@\w+@)`)
	// otherFile matches documents and backups, which may well hold a Dockerfile's text.
	otherFile = regexp.MustCompile(`(?i)\.(dockerignore|md|rst|txt|bak|backup|old|orig|rej|swp|patch|diff|snap|golden)$|~$`)

	skippedFolders = []string{"node_modules", "vendor", "testdata", "fixtures", "__fixtures__", "venv", "site-packages", "third_party"}
)

func readTree(dir string) (tree, error) {
	var t tree
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && name == ".":
			return problem.At(dir, 0, "cannot be read: %v", problem.Cause(err))
		case err != nil:
			t.passOver(name, "cannot be read: %v", problem.Cause(err))
		case entry.IsDir() && isSkipped(name):
			return fs.SkipDir
		case entry.IsDir():
			t.folders = append(t.folders, name)
		case buildfile.HasUsualName(name):
			t.buildFiles = append(t.buildFiles, name)
		case dockerfileName.MatchString(entry.Name()) && !otherFile.MatchString(name):
			t.addDockerfile(dir, name)
		}
		return nil
	})
	return t, err
}

func isSkipped(folder string) bool {
	name := path.Base(folder)
	isHidden := strings.HasPrefix(name, ".") && name != "." && name != ".docker"
	return isHidden || slices.Contains(skippedFolders, name)
}

// addDockerfile goes by the text, since a name such as dockerfile.rs or Dockerfile.node does not tell.
func (t *tree) addDockerfile(dir, name string) {
	if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.Mode().IsRegular() {
		return
	}
	text, err := limits.ReadFile(filepath.Join(dir, name))

	// A file with the usual name is listed even if it has a mistake, which is then a decision.
	hasUsualName := slices.Contains([]string{"Dockerfile", "Containerfile"}, path.Base(name))
	switch {
	case err != nil:
		t.passOver(name, "cannot be read: %v", problem.Cause(err))
	case templateName.MatchString(name):
		t.passOver(name, "is a template")
	case !hasUsualName && !startsLikeDockerfile(text):
		// It is source code, or a fragment.
	case isTemplate(text):
		t.passOver(name, "is a template")
	default:
		t.dockerfiles = append(t.dockerfiles, name)
	}
}

// isTemplate looks only at the instructions, since a here-document may hold a template.
func isTemplate(text []byte) bool {
	parsed, err := parser.Parse(bytes.NewReader(text))
	if err != nil {
		return templateText.Match(text)
	}
	return slices.ContainsFunc(parsed.AST.Children, func(n *parser.Node) bool { return templateText.MatchString(n.Original) })
}

// firstInstruction matches an ARG or a FROM after any comments, and not Python's `from a import b`.
var firstInstruction = regexp.MustCompile(`(?i)\A\x{feff}?(\s*#.*\n)*\s*(ARG\s+\w+(=|\s)|FROM\s+(--\S+\s+)*\S+([ \t]+AS\s|[ \t]*(\\|\r?\n|\z)))`)

func startsLikeDockerfile(text []byte) bool { return firstInstruction.Match(text) }

func (t *tree) passOver(name, format string, args ...any) {
	t.passedOver = append(t.passedOver, fmt.Sprintf("Left out: %s %s.", name, fmt.Sprintf(format, args...)))
}
