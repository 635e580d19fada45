package plan

import (
	"maps"
	"slices"

	"github.com/containerd/platforms"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
	"github.com/moby/buildkit/util/system"
)

// variables works out the values of ARG and ENV by the converter's rules, for what must be known before any base is.
type variables struct {
	lexer   *shell.Lex
	given   map[string]string
	secrets *secrets

	// globals are what a FROM can use: the arguments above the first one, and those that every build has.
	globals environment
	// needs has, for each global that the Dockerfile declares, the others that its default uses.
	needs map[string][]string
	// lines has the line on which each of those was last given a default.
	lines map[string]int
}

// scope is how a stage's variables stand at its end.
type scope struct {
	env environment
	// args has the value of each argument that the stage declares, or takes from the global ones.
	args map[string]string
}

// environment implements shell.EnvGetter.
type environment map[string]string

func (e environment) Get(name string) (string, bool) {
	value, ok := e[name]
	return value, ok
}

func (e environment) Keys() []string { return slices.Collect(maps.Keys(e)) }

func newVariables(in Input, escape rune, target string, found *secrets) *variables {
	if target == "" {
		target = "default"
	}
	globals := environment{
		"BUILDPLATFORM":   platforms.Format(in.BuildPlatform),
		"BUILDOS":         in.BuildPlatform.OS,
		"BUILDOSVERSION":  in.BuildPlatform.OSVersion,
		"BUILDARCH":       in.BuildPlatform.Architecture,
		"BUILDVARIANT":    in.BuildPlatform.Variant,
		"TARGETPLATFORM":  platforms.FormatAll(in.Platform),
		"TARGETOS":        in.Platform.OS,
		"TARGETOSVERSION": in.Platform.OSVersion,
		"TARGETARCH":      in.Platform.Architecture,
		"TARGETVARIANT":   in.Platform.Variant,
		"TARGETSTAGE":     target,
	}
	for name := range globals {
		if value, ok := in.Args[name]; ok {
			globals[name] = value
		}
	}

	return &variables{
		lexer:   shell.NewLex(escape),
		given:   in.Args,
		secrets: found,
		globals: globals,
		needs:   map[string][]string{},
		lines:   map[string]int{},
	}
}

func (v *variables) declareGlobals(commands []instructions.ArgCommand) {
	for _, command := range commands {
		for _, arg := range command.Args {
			var needs []string
			if given, ok := v.given[arg.Key]; ok {
				v.globals[arg.Key] = given
			} else if arg.Value != nil {
				_, needs = v.expandGlobal(*arg.Value)
				v.globals[arg.Key] = v.value(arg.Key, *arg.Value, v.globals)
				v.lines[arg.Key] = firstLine(command.Location())
			}

			if slices.Contains(needs, arg.Key) {
				needs = append(needs, v.needs[arg.Key]...) // it builds on an earlier declaration of itself
			}
			v.needs[arg.Key] = needs
		}
	}
}

func (v *variables) expandGlobal(word string) (value string, used []string) {
	return v.expand(word, v.globals)
}

// expand gives nothing for a word that cannot be expanded, which the converter reports.
func (v *variables) expand(word string, env environment) (value string, used []string) {
	result, err := v.lexer.ProcessWordWithMatches(replaceBadBytes(word), env)
	if err != nil {
		return "", nil
	}
	return result.Result, slices.Collect(maps.Keys(result.Matched))
}

// value expands what is assigned to a name, and notes it if it is a secret.
func (v *variables) value(name, word string, env environment) string {
	value, used := v.expand(word, env)

	parts := make([]string, len(used))
	for i, variable := range used {
		parts[i] = env[variable]
	}
	v.secrets.learn(name, value, parts...)
	return value
}

// evaluate follows a stage's commands. The parent is nil for a stage that starts from an image, whose variables are
// not known.
func (v *variables) evaluate(parent *scope, fromArgs []string, commands []instructions.Command) *scope {
	s := &scope{env: environment{"PATH": system.DefaultPathEnv("linux")}, args: map[string]string{}}
	if parent != nil {
		s.env = maps.Clone(parent.env)
	}
	for _, name := range fromArgs {
		v.useGlobal(s, name)
	}

	for _, command := range commands {
		switch c := command.(type) {
		case *instructions.ArgCommand:
			for _, arg := range c.Args {
				v.declare(s, arg)
			}
		case *instructions.EnvCommand:
			maps.Copy(s.env, v.values(c.Env, s.env))
		case *instructions.LabelCommand:
			v.values(c.Labels, s.env) // for the secrets in them
		}
	}
	return s
}

// values expands the pairs of one instruction, none of which sees the others.
func (v *variables) values(pairs instructions.KeyValuePairs, env environment) environment {
	values := environment{}
	for _, pair := range pairs {
		name, _ := v.expand(pair.Key, env)
		values[name] = v.value(name, pair.Value, env)
	}
	return values
}

func (v *variables) declare(s *scope, arg instructions.KeyValuePairOptional) {
	given, isGiven := v.given[arg.Key]
	global, isGlobal := v.globals[arg.Key]

	switch {
	case isGiven:
		s.env[arg.Key] = given
		s.args[arg.Key] = given
	case arg.Value != nil:
		value := v.value(arg.Key, *arg.Value, s.env)
		s.env[arg.Key] = value
		s.args[arg.Key] = value
	case isGlobal:
		s.env[arg.Key] = global
		v.useGlobal(s, arg.Key)
	default:
		s.args[arg.Key] = ""
	}
}

// useGlobal counts a declared global among a stage's arguments, with those that it is made of.
func (v *variables) useGlobal(s *scope, name string) {
	needs, declared := v.needs[name]
	if _, counted := s.args[name]; counted || !declared {
		return
	}

	s.args[name] = v.globals[name]
	for _, need := range needs {
		v.useGlobal(s, need)
	}
}
