package contract

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"

	"github.com/layerproof/layerproof/internal/yamlfile"
)

// structureFile is a file of container-structure-test. Its tests keep their meaning, but not that tool's faults: an
// error never satisfies `shouldExist: false`, and a failing `setup` fails its test.
type structureFile struct {
	Version   string                            `yaml:"schemaVersion,required" enum:"1.0.0 2.0.0"`
	Env       []pair                            `yaml:"globalEnvVars"`
	Commands  []yamlfile.Located[commandTest]   `yaml:"commandTests"`
	Existence []yamlfile.Located[existenceTest] `yaml:"fileExistenceTests"`
	Contents  []yamlfile.Located[contentTest]   `yaml:"fileContentTests"`
	Metadata  yamlfile.Located[metadataTest]    `yaml:"metadataTest"`
	Licenses  []yamlfile.Located[licenseTest]   `yaml:"licenseTests"`
	Options   runOptions                        `yaml:"containerRunOptions"`
}

// firstSchema has a command as one list, and no variables in paths.
const firstSchema = "1.0.0"

// pair is a variable or a label.
type pair struct {
	Key     string `yaml:"key,required"`
	Value   string `yaml:"value"`
	IsRegex bool   `yaml:"isRegex"`
}

func (p *pair) Validate() error {
	if !p.IsRegex {
		return nil
	}
	_, err := regexp.Compile(p.Value)
	return err
}

// structureTests gives the tests of a container-structure-test file as checks.
func structureTests(d *yamlfile.Decoder, n *yamlfile.Node) []*check {
	var f structureFile
	d.Decode("the file", normalizeStructureFile(d, n), &f)

	var checks []*check
	add := func(kindName, name string, line int, k kind) {
		name = cmp.Or(name, kindName+" "+k.subject())
		checks = append(checks, &check{kind: k, kindName: kindName, name: name, file: d.File, line: line})
	}

	defaults := f.Options.process(d)
	for _, located := range f.Commands {
		t := located.Value
		if t.Command.isList && f.Version != firstSchema {
			d.Errorf(located.Line, "command is a list only in schema %s; give the program alone, and the rest in `args`", firstSchema)
		}
		t.Env = slices.Concat(f.Env, t.Env)
		t.defaults = defaults
		t.files = f.Options.files()
		add("run", t.Name, located.Line, &t)
	}

	for _, located := range f.Existence {
		t := located.Value
		t.env = f.Env
		t.expands = f.Version != firstSchema
		add("path", t.Name, located.Line, &t)
	}

	for _, located := range f.Contents {
		add("content", located.Value.Name, located.Line, located.Value.content())
	}

	// A section that states nothing would pass on any image, so it is no check.
	if !f.Metadata.Value.empty() {
		add("config", "metadata", f.Metadata.Line, &f.Metadata.Value)
	}
	for _, located := range f.Licenses {
		if t := located.Value; t.Debian || len(t.Files) > 0 {
			add("content", "licenses", located.Line, &t)
		}
	}
	return checks
}

// literal is a path as that tool takes it: from the root, and never as a glob.
func literal(name string) pattern { return pattern(path.Join("/", name)) }

// variables is an environment, as container-structure-test expands $NAME from it.
type variables map[string]string

// variablesWith gives the image's environment with more variables, each of which may use those before it.
func variablesWith(e *evaluation, more []pair) variables {
	env := variables(e.environment())
	for _, v := range more {
		env[v.Key] = env.expand(v.Value)
	}
	return env
}

func (v variables) expand(text string) string {
	return os.Expand(text, func(name string) string { return v[name] })
}

// checkSet refuses a text that uses a variable without a value.
func (v variables) checkSet(text string) error {
	var err error
	os.Expand(text, func(name string) string {
		if v[name] == "" {
			err = fmt.Errorf("%s uses $%s, which is not set in the image or in globalEnvVars; correct it", text, name)
		}
		return ""
	})
	return err
}
