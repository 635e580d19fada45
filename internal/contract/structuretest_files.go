package contract

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/units"
)

type existenceTest struct {
	Name         string `yaml:"name"`
	Path         string `yaml:"path,required"`
	ShouldExist  *bool  `yaml:"shouldExist"`
	Permissions  string `yaml:"permissions"`
	UID          *int   `yaml:"uid"`
	GID          *int   `yaml:"gid"`
	ExecutableBy string `yaml:"isExecutableBy" enum:"owner group other any"`
	IsDirectory  bool   `yaml:"isDirectory"` // only ever chose the words of that tool's messages

	env     []pair
	expands bool // whether the path may use variables
}

// anyOwner is how that tool says that the uid or gid does not matter.
const anyOwner = -1

var executableBits = map[string]uint16{"owner": 0o100, "group": 0o010, "other": 0o001, "any": 0o111}

func (t *existenceTest) subject() string { return t.Path }

func (t *existenceTest) evaluate(e *evaluation) error {
	env := variables{}
	name := t.Path
	if t.expands {
		env = variablesWith(e, t.env)
		name = env.expand(name)
	}
	name = string(literal(name))

	f, err := e.tree.Lstat(name)
	missing := errors.Is(err, index.ErrNotExist) || errors.Is(err, index.ErrNotDir)

	switch {
	case missing && forbidden(t.ShouldExist):
		e.saw("no %s in the final view", name)
		return t.checkCouldExist(env)
	case missing:
		e.miss(name, "it to exist", err.Error())
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case forbidden(t.ShouldExist):
		e.blame(f, "nothing", describe(f))
	default:
		t.test(e, f)
	}
	return nil
}

// checkCouldExist refuses a path that is absent from every image, because it is not what its writer meant.
func (t *existenceTest) checkCouldExist(env variables) error {
	switch {
	case strings.Contains(t.Path, "*"):
		return fmt.Errorf("%s is taken as it stands, so the test would prove nothing; for a glob, write an `absent` check", t.Path)
	case strings.HasPrefix(t.Path, "~"):
		return fmt.Errorf("the ~ of %s is not expanded, so the test would prove nothing; write the home folder's path", t.Path)
	case strings.Contains(t.Path, ",/"), strings.Contains(t.Path, " /"):
		return fmt.Errorf("%q looks like several paths; write a test for each", t.Path)
	case strings.Contains(t.Path, `\`):
		return fmt.Errorf("%s has a backslash; write the path with slashes", t.Path)
	case strings.Contains(t.Path, "$") && !t.expands:
		return fmt.Errorf("schema %s does not expand the variable in %s; write the path out", firstSchema, t.Path)
	}

	if err := checkVisible(t.Path); err != nil {
		return err
	}
	return env.checkSet(t.Path)
}

func (t *existenceTest) test(e *evaluation, f *index.File) {
	permissions := f.Header(f.Path).FileInfo().Mode().String()
	e.saw("%s is %s, %s, owned by %d:%d", f.Node.Path(), describe(f), permissions, f.UID, f.GID)

	if t.Permissions != "" && permissions != t.Permissions {
		e.blame(f, "permissions "+t.Permissions, permissions)
	}

	testID := func(what string, want *int, have uint32) {
		if want != nil && *want != anyOwner && int64(*want) != int64(have) {
			e.blame(f, fmt.Sprint(what, " ", *want), fmt.Sprint(have))
		}
	}
	testID("uid", t.UID, f.UID)
	testID("gid", t.GID, f.GID)

	if t.ExecutableBy != "" && f.Mode&executableBits[t.ExecutableBy] == 0 {
		e.blame(f, "it to be executable by "+t.ExecutableBy, fs.FileMode(f.Mode).Perm().String())
	}
}

type contentTest struct {
	Name     string  `yaml:"name"`
	Path     string  `yaml:"path,required"`
	Expected []regex `yaml:"expectedContents"`
	Excluded []regex `yaml:"excludedContents"`
}

func (t *contentTest) content() *contentCheck {
	return &contentCheck{
		Paths:     []pattern{literal(t.Path)},
		textRules: textRules{Matches: t.Expected, NotMatches: t.Excluded},
		literal:   true,
	}
}

type licenseTest struct {
	Debian bool     `yaml:"debian"`
	Files  []string `yaml:"files"`
}

func (*licenseTest) subject() string { return "" }

var refusedLicenses = regex{regexp.MustCompile(`(?i)AGPL|WTFPL`)}

func (t *licenseTest) evaluate(e *evaluation) error {
	c := contentCheck{literal: true, textRules: textRules{NotMatches: []regex{refusedLicenses}}}
	for _, name := range t.Files {
		c.Paths = append(c.Paths, literal(name))
	}

	if t.Debian {
		for _, dir := range e.find("/usr/share/doc/*", "") {
			// That tool lets this one package pass.
			if dir.Type == index.Dir && dir.Node.Name() != "libgnutls30" {
				c.Paths = append(c.Paths, literal(dir.Node.Path()+"/copyright"))
			}
		}
	}

	e.saw("%s searched for AGPL and WTFPL", units.Count(len(c.Paths), "license file"))
	return c.evaluate(e)
}
