package promises_test

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const sharedFlagsHeading = "Shared flags"

func writeCommands(p *page, program *cobra.Command) {
	commands := runnable(program)
	shared := sharedFlags(commands)

	p.paragraph("## Commands")
	p.paragraph("%s", program.Long)

	for _, cmd := range commands {
		var own []row
		var others []string
		for _, f := range flagsOf(cmd) {
			if shared[f.Name] == flagRow(f) {
				others = append(others, "--"+f.Name)
			} else {
				own = append(own, flagRow(f))
			}
		}

		p.paragraph("### %s", code(strings.TrimSuffix(cmd.UseLine(), " [flags]")))
		p.paragraph("%s.", plain(cmd.Short))
		p.table("Flag", own)
		if others != nil {
			p.paragraph("It takes these %s: %s.", link(sharedFlagsHeading), code(others...))
		}
	}

	var rows []row
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		rows = append(rows, shared[name])
	}
	p.paragraph("### %s", sharedFlagsHeading)
	p.table("Flag", rows)
}

// runnable lists the commands beneath one, without those that only group others.
func runnable(parent *cobra.Command) []*cobra.Command {
	var commands []*cobra.Command
	for _, cmd := range parent.Commands() {
		if !cmd.HasSubCommands() && !cmd.Hidden {
			commands = append(commands, cmd)
		}
		commands = append(commands, runnable(cmd)...)
	}
	return commands
}

func flagsOf(cmd *cobra.Command) []*pflag.Flag {
	var flags []*pflag.Flag
	for _, set := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		set.VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				flags = append(flags, f)
			}
		})
	}
	return flags
}

// sharedFlags gives, by name, the flags that several commands have alike. Of two meanings, it takes the more common.
func sharedFlags(commands []*cobra.Command) map[string]row {
	uses := map[row]int{}
	shared := map[string]row{}

	for _, cmd := range commands {
		for _, f := range flagsOf(cmd) {
			r := flagRow(f)
			uses[r]++
			if uses[r] > max(1, uses[shared[f.Name]]) {
				shared[f.Name] = r
			}
		}
	}
	return shared
}

func flagRow(f *pflag.Flag) row {
	value, usage := pflag.UnquoteUsage(f)

	name := code(strings.TrimSpace("--" + f.Name + " " + value))
	if f.Shorthand != "" {
		name = code("-"+f.Shorthand) + ", " + name
	}

	meaning := plain(usage)
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
		meaning += " (default " + code(f.DefValue) + ")"
	}
	return row{name, meaning}
}
