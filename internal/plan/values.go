package plan

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
)

// Value is something with a name that a step depends on. Its text may be a secret, so it is never shown or stored.
type Value struct {
	Kind       ValueKind
	Name, Text string
}

// ValueKind says where a value comes from.
type ValueKind string

// The kinds of value.
const (
	Argument     ValueKind = "argument"    // an ARG
	Variable     ValueKind = "variable"    // an ENV of the Dockerfile's
	BaseVariable ValueKind = "base"        // an ENV of its base's
	Instruction  ValueKind = "instruction" // what USER, SHELL or WORKDIR has set
	Setting      ValueKind = "setting"     // anything from outside the Dockerfile
)

// stepScope is how the Dockerfile's variables stand at one of its lines.
type stepScope struct {
	scope *scope
	// kinds has those that the Dockerfile has declared so far.
	kinds map[string]ValueKind
}

// stepScopes gives the scope at each line that has a FROM or an instruction of a stage.
func (p *Plan) stepScopes() map[int]stepScope {
	byLine := map[int]stepScope{}
	ends := map[*stage]stepScope{}

	for _, s := range p.source.stages {
		current, inherited := ends[s.parent]
		if !inherited {
			current = stepScope{scope: &scope{env: p.baseEnvironment(s.ref)}, kinds: map[string]ValueKind{}}
		}

		byLine[s.line] = current
		for _, command := range s.commands {
			byLine[firstLine(command.Location())] = current
			current = current.after(command, p.source.variables)
		}
		ends[s] = current
	}
	return byLine
}

func (p *Plan) baseEnvironment(ref string) environment {
	env := environment{}
	for _, base := range p.Bases {
		if base.Ref != ref {
			continue
		}
		for _, pair := range base.Config.Config.Env {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
	}
	return env
}

// after gives the scope below a command, and leaves s as it is.
func (s stepScope) after(command instructions.Command, v *variables) stepScope {
	declared := map[string]ValueKind{}
	switch c := command.(type) {
	case *instructions.ArgCommand:
		for _, arg := range c.Args {
			declared[arg.Key] = Argument
		}
	case *instructions.EnvCommand:
		for _, pair := range c.Env {
			// `ENV VERSION=$VERSION` only hands an argument on.
			if s.kinds[pair.Key] != Argument || !slices.Contains(mentionedVariables(pair.Value), pair.Key) {
				declared[pair.Key] = Variable
			}
		}
	default:
		return s
	}

	kinds := maps.Clone(s.kinds)
	maps.Copy(kinds, declared)
	return stepScope{scope: v.evaluate(s.scope, nil, []instructions.Command{command}), kinds: kinds}
}

func (s stepScope) value(name, text string) Value {
	kind, declared := s.kinds[name]
	if !declared {
		kind = BaseVariable
	}
	return Value{Kind: kind, Name: name, Text: text}
}

// valuesOf gives all the variables of a RUN, whether or not it uses them, and of any other step those that it mentions.
func (p *Plan) valuesOf(step *Step, written string, s stepScope) []Value {
	op := step.Node().Op
	meta := op.GetExec().GetMeta()

	var values []Value
	if meta == nil {
		for _, name := range mentionedVariables(written) {
			values = append(values, s.value(name, s.scope.env[name]))
		}
		if p.Epoch != nil { // it is the time of the files that the step makes
			values = append(values, Value{Kind: Argument, Name: "SOURCE_DATE_EPOCH", Text: p.Epoch.UTC().String()})
		}
		return values
	}

	for _, pair := range meta.Env {
		name, text, _ := strings.Cut(pair, "=")
		values = append(values, s.value(name, text))
	}

	shell := meta.Args[:max(0, len(meta.Args)-1)]
	return append(values,
		Value{Kind: Instruction, Name: "USER", Text: meta.User},
		Value{Kind: Instruction, Name: "WORKDIR", Text: meta.Cwd},
		Value{Kind: Instruction, Name: "SHELL", Text: strings.Join(shell, "\x00")},
		Value{Kind: Setting, Name: "platform", Text: op.Platform.GetArchitecture() + "/" + op.Platform.GetVariant()},
	)
}

var variableMention = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)

func mentionedVariables(text string) []string {
	var names []string
	for _, match := range variableMention.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}

	slices.Sort(names)
	return slices.Compact(names)
}
