package checks

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// structureFile is a file of container-structure-test. Its tests keep their meaning, but not that tool's faults: an
// error never satisfies `shouldExist: false`, and a failing `setup` fails its test.
type structureFile struct {
	Version   string                            `yaml:"schemaVersion" enum:"2.0.0"`
	Env       []pair                            `yaml:"globalEnvVars"`
	Commands  []yamlfile.Located[commandTest]   `yaml:"commandTests"`
	Existence []yamlfile.Located[existenceTest] `yaml:"fileExistenceTests"`
	Contents  []yamlfile.Located[contentTest]   `yaml:"fileContentTests"`
	Metadata  yamlfile.Located[metadataTest]    `yaml:"metadataTest"`
	Licenses  []yamlfile.Located[licenseTest]   `yaml:"licenseTests"`
	Options   runOptions                        `yaml:"containerRunOptions"`
}

type pair struct {
	Key     string `yaml:"key,required"`
	Value   string `yaml:"value"`
	IsRegex bool   `yaml:"isRegex"`
}

func (p *pair) Validate() (err error) {
	if p.IsRegex {
		_, err = regexp.Compile(p.Value)
	}
	return err
}

type runOptions struct {
	User         string                   `yaml:"user"`
	Pass         []string                 `yaml:"envVars"`
	EnvFile      yamlfile.Located[string] `yaml:"envFile"`
	Privileged   bool                     `yaml:"privileged"`
	TTY          bool                     `yaml:"allocateTty"`
	Capabilities []string                 `yaml:"capabilities"`
	BindMounts   []string                 `yaml:"bindMounts"`
}

func (o *runOptions) Validate() error {
	given := map[string]bool{"privileged": o.Privileged, "allocateTty": o.TTY, "capabilities": len(o.Capabilities) > 0, "bindMounts": len(o.BindMounts) > 0}
	maps.DeleteFunc(given, func(_ string, set bool) bool { return !set })
	if len(given) > 0 {
		return fmt.Errorf("containerRunOptions: %s cannot be honoured, since a probe runs unprivileged, without a terminal or the host's files; remove it",
			list(slices.Sorted(maps.Keys(given))))
	}
	return nil
}

func (o *runOptions) process(d *yamlfile.Decoder) process {
	p := process{User: o.User, Env: map[string]string{}}
	if o.EnvFile.Value != "" {
		data, err := limits.ReadFile(d.Path(o.EnvFile.Value))
		if err != nil {
			d.Errorf(o.EnvFile.Line, "the envFile %q cannot be read: %v; paths are relative to this file", o.EnvFile.Value, problem.Cause(err))
		}
		for line := range strings.Lines(string(data)) {
			if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok && !strings.HasPrefix(name, "#") {
				p.Env[name] = strings.Trim(value, `"'`)
			}
		}
	}
	for _, name := range o.Pass {
		if value := os.Getenv(name); value != "" {
			p.Env[name] = value
		}
	}
	return p
}

// withoutNulls drops the keys that have no value, which that tool takes as not given.
func withoutNulls(n *yamlfile.Node) *yamlfile.Node {
	rest := *n
	rest.Keys, rest.Items = nil, nil
	for i, item := range n.Items {
		if n.Kind == yamlfile.Map && item.Kind == yamlfile.Null {
			continue
		}
		if rest.Items = append(rest.Items, withoutNulls(item)); n.Kind == yamlfile.Map {
			rest.Keys = append(rest.Keys, n.Keys[i])
		}
	}
	return &rest
}

// isStructureFile tells such a file from a contract. Its JSON may have the key in any letter case.
func isStructureFile(n *yamlfile.Node) bool {
	return slices.ContainsFunc(n.Keys, func(key *yamlfile.Node) bool { return strings.EqualFold(key.Text, "schemaVersion") })
}

func structureTests(d *yamlfile.Decoder, n *yamlfile.Node) []*check {
	var f structureFile
	d.Decode("the file", withoutNulls(n), &f)
	var checks []*check
	add := func(kindName, name string, line int, k kind) {
		checks = append(checks, &check{kind: k, kindName: kindName, name: cmp.Or(name, kindName+" "+k.subject()), file: d.File, line: line})
	}
	defaults := f.Options.process(d)
	for _, t := range f.Commands {
		t.Value.Env, t.Value.defaults = slices.Concat(f.Env, t.Value.Env), defaults
		add("run", t.Value.Name, t.Line, &t.Value)
	}
	for _, t := range f.Existence {
		t.Value.env = f.Env
		add("path", t.Value.Name, t.Line, &t.Value)
	}
	for _, t := range f.Contents {
		rules := textRules{Matches: t.Value.Expected, NotMatches: t.Value.Excluded}
		add("content", t.Value.Name, t.Line, &content{Paths: []pattern{literal(t.Value.Path)}, textRules: rules, literal: true})
	}
	if f.Metadata.Line != 0 {
		add("config", "metadata", f.Metadata.Line, &f.Metadata.Value)
	}
	for _, t := range f.Licenses {
		add("content", "licenses", t.Line, &t.Value)
	}
	return checks
}

func literal(name string) pattern { return pattern(path.Join("/", name)) }

// setVariables gives the image's environment with more variables, each of which may use those before it.
func setVariables(e *evaluation, variables []pair) (map[string]string, func(string) string) {
	env := e.environment()
	expand := func(text string) string { return os.Expand(text, func(name string) string { return env[name] }) }
	for _, v := range variables {
		env[v.Key] = expand(v.Value)
	}
	return env, expand
}

type commandTest struct {
	Name           string  `yaml:"name"`
	Setup          []argv  `yaml:"setup"`
	Teardown       []argv  `yaml:"teardown"` // has no effect, as each test has a container of its own
	Env            []pair  `yaml:"envVars"`
	Command        string  `yaml:"command,required"`
	Args           argv    `yaml:"args"`
	ExitCode       int     `yaml:"exitCode"`
	ExpectedOutput []regex `yaml:"expectedOutput"`
	ExcludedOutput []regex `yaml:"excludedOutput"`
	ExpectedError  []regex `yaml:"expectedError"`
	ExcludedError  []regex `yaml:"excludedError"`

	defaults process
}

func (t *commandTest) probe()          {}
func (t *commandTest) subject() string { return t.Command }

func (t *commandTest) Validate() error {
	for _, setup := range t.Setup {
		if err := needs("setup", len(setup)); err != nil {
			return err
		}
	}
	return nil
}

func (t *commandTest) evaluate(e *evaluation) error {
	env, expand := setVariables(e, t.Env)
	// That tool has no time limit, so ours is generous.
	p := t.defaults.within(process{Env: env, Timeout: duration(10 * time.Minute)})
	var acts []act
	for i, setup := range t.Setup {
		acts = append(acts, runAct(p.script(e, setup, ""), expectation{}))
		acts[i].label = fmt.Sprintf("setup %d: ", i+1)
	}
	args := append([]string{t.Command}, t.Args...)
	for i := range args {
		args[i] = expand(args[i])
	}
	return new(container).perform(e, append(acts, runAct(p.script(e, args, ""), expectation{
		Exit:   new(exitCode(fmt.Sprint(t.ExitCode))),
		Stdout: &textRules{Matches: t.ExpectedOutput, NotMatches: t.ExcludedOutput},
		Stderr: &textRules{Matches: t.ExpectedError, NotMatches: t.ExcludedError},
	})))
}

type existenceTest struct {
	Name         string `yaml:"name"`
	Path         string `yaml:"path,required"`
	ShouldExist  *bool  `yaml:"shouldExist"`
	Permissions  string `yaml:"permissions"`
	UID          *int   `yaml:"uid"`
	GID          *int   `yaml:"gid"`
	ExecutableBy string `yaml:"isExecutableBy" enum:"owner group other any"`

	env []pair
}

func (t *existenceTest) subject() string { return t.Path }

func (t *existenceTest) evaluate(e *evaluation) error {
	_, expand := setVariables(e, t.env)
	name := string(literal(expand(t.Path)))
	f, err := e.tree.Lstat(name)
	switch missing := errors.Is(err, index.ErrNotExist) || errors.Is(err, index.ErrNotDir); {
	case missing && !forbidden(t.ShouldExist):
		e.miss(name, "it to exist", err.Error())
	case missing:
		e.saw("no %s in the final view", name)
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case forbidden(t.ShouldExist):
		e.blame(f, "nothing", describe(f))
	default:
		e.saw("%s is %s, %s, owned by %d:%d", name, describe(f), f.Header(f.Path).FileInfo().Mode(), f.UID, f.GID)
		t.test(e, f)
	}
	return nil
}

func (t *existenceTest) test(e *evaluation, f *index.File) {
	if have := f.Header(f.Path).FileInfo().Mode(); t.Permissions != "" && have.String() != t.Permissions {
		e.blame(f, "permissions "+t.Permissions, have.String())
	}
	if t.UID != nil && *t.UID >= 0 && int64(*t.UID) != int64(f.UID) {
		e.blame(f, fmt.Sprint("uid ", *t.UID), fmt.Sprint(f.UID))
	}
	if t.GID != nil && *t.GID >= 0 && int64(*t.GID) != int64(f.GID) {
		e.blame(f, fmt.Sprint("gid ", *t.GID), fmt.Sprint(f.GID))
	}
	if bits := map[string]uint16{"owner": 0o100, "group": 0o010, "other": 0o001, "any": 0o111}[t.ExecutableBy]; bits != 0 && f.Mode&bits == 0 {
		e.blame(f, "it to be executable by "+t.ExecutableBy, fs.FileMode(f.Mode).Perm().String())
	}
}

type contentTest struct {
	Name     string  `yaml:"name"`
	Path     string  `yaml:"path,required"`
	Expected []regex `yaml:"expectedContents"`
	Excluded []regex `yaml:"excludedContents"`
}

type metadataTest struct {
	Env        []pair   `yaml:"envVars"`
	Unbound    []pair   `yaml:"unboundEnvVars"`
	Labels     []pair   `yaml:"labels"`
	Exposed    []string `yaml:"exposedPorts"`
	Unexposed  []string `yaml:"unexposedPorts"`
	Volumes    []string `yaml:"volumes"`
	Unmounted  []string `yaml:"unmountedVolumes"`
	Entrypoint *argv    `yaml:"entrypoint"`
	Cmd        *argv    `yaml:"cmd"`
	Workdir    string   `yaml:"workdir"`
	User       string   `yaml:"user"`
}

func (*metadataTest) subject() string { return "" }

func settings(pairs []pair) map[string]setting {
	all := map[string]setting{}
	for _, p := range pairs {
		// A key may be listed again, with another rule.
		rules := cmp.Or(all[p.Key].rules, &textRules{})
		switch {
		case p.IsRegex:
			rules.Matches = append(rules.Matches, regex{regexp.MustCompile(p.Value)})
		case rules.Equals == nil:
			rules.wantText(p.Value)
		default:
			rules.Matches = append(rules.Matches, regex{regexp.MustCompile("^" + regexp.QuoteMeta(p.Value) + "$")})
		}
		all[p.Key] = setting{rules}
	}
	return all
}

func (t *metadataTest) evaluate(e *evaluation) error {
	e.saw("the config read")

	var c config
	c.wantStart(t.User, t.Workdir, t.Entrypoint, t.Cmd)
	c.Want.Env = settings(t.Env)
	c.Want.Labels = settings(t.Labels)
	for _, unbound := range t.Unbound {
		c.Want.Env[unbound.Key] = setting{}
	}
	among := func(what string, have, wanted, unwanted []string) {
		if len(wanted)+len(unwanted) > 0 {
			e.saw("%ss %s", what, set(have))
		}
		for _, item := range wanted {
			if !slices.Contains(have, item) {
				e.miss("", "the "+what+" "+item, set(have))
			}
		}
		for _, item := range unwanted {
			if slices.Contains(have, item) {
				e.miss("", "no "+what+" "+item, set(have))
			}
		}
	}
	exposed := slices.Collect(maps.Keys(e.Image.OCI().Config.Config.ExposedPorts))
	among("port", portNumbers(exposed), portNumbers(t.Exposed), portNumbers(t.Unexposed))
	among("volume", slices.Collect(maps.Keys(e.Image.OCI().Config.Config.Volumes)), t.Volumes, t.Unmounted)
	return c.evaluate(e)
}

func portNumbers(ports []string) []string {
	numbers := make([]string, len(ports))
	for i, port := range ports {
		numbers[i], _, _ = strings.Cut(port, "/")
	}
	return numbers
}

type licenseTest struct {
	Debian bool     `yaml:"debian"`
	Files  []string `yaml:"files"`
}

func (*licenseTest) subject() string { return "" }

var refusedLicenses = regex{regexp.MustCompile(`(?i)AGPL|WTFPL`)}

func (t *licenseTest) evaluate(e *evaluation) error {
	c := content{literal: true, textRules: textRules{NotMatches: []regex{refusedLicenses}}}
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
