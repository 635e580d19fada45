package caches

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// command is one call of a program, which is named without its folder.
type command struct {
	program string
	args    []string
}

func newCommand(words []string) command {
	// A backslash before a name only keeps an alias away.
	return command{program: path.Base(strings.TrimPrefix(words[0], `\`)), args: words[1:]}
}

func (c command) String() string { return c.program + " " + strings.Join(c.args, " ") }

// operands are the arguments that are not flags.
func (c command) operands() []string {
	return slices.DeleteFunc(slices.Clone(c.args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
}

// flagIndex finds a flag, whose letter may stand among others as in -rf. It gives -1 if there is none.
func (c command) flagIndex(letter, long string) int {
	return slices.IndexFunc(c.args, func(arg string) bool {
		if name, ok := strings.CutPrefix(arg, "--"); ok {
			return name == long && name != ""
		}
		return strings.HasPrefix(arg, "-") && strings.Contains(arg, letter)
	})
}

var shells = []string{"sh", "bash", "dash", "ash", "ksh", "zsh"}

// shellText gives the script that a shell is handed as an argument or on its input.
func (c command) shellText(input string) (string, bool) {
	if c.program == "eval" {
		return strings.Join(c.args, " "), true
	}
	if !slices.Contains(shells, c.program) && c.program != "su" {
		return "", false
	}

	// A shell's own options end at its first operand, and those of su do not.
	operands := skipOptions(c.args, "o")
	at := c.flagIndex("c", "command")
	if at >= 0 && (c.program == "su" || at < len(c.args)-len(operands)) {
		return strings.Join(skipOptions(c.args[at:], "o"), " "), true
	}
	return input, input != ""
}

// scriptFile names the file that the command would run.
func (c command) scriptFile() string {
	if slices.Contains(shells, c.program) || c.program == "." || c.program == "source" {
		if rest := skipOptions(c.args, "o"); len(rest) > 0 {
			return path.Base(rest[0])
		}
	}
	return c.program
}

// wrappers run another command. Each is listed with the letters of its flags that take a value.
var wrappers = map[string]string{
	"busybox": "", "command": "", "dumb-init": "", "eatmydata": "", "env": "uC", "exec": "a", "ionice": "cn", "nice": "n", "nohup": "",
	"setsid": "", "stdbuf": "ioe", "time": "fo", "timeout": "ks", "tini": "", "xargs": "IPndL", "xvfb-run": "ns",
}

var settingOrNumber = regexp.MustCompile(`^\w+=|^[\d.]+[smhd]?$`)

// unwrap splits a wrapper from the command that it runs, if there is one.
func (c command) unwrap() (own command, inner []string) {
	valued, isWrapper := wrappers[c.program]
	switch {
	case c.program == "find":
		if at := slices.IndexFunc(c.args, func(arg string) bool { return arg == "-exec" || arg == "-execdir" }); at >= 0 {
			inner = c.args[at+1:]
		}
	case isWrapper && !c.looksUp():
		inner = skipOptions(c.args, valued)
		for len(inner) > 0 && settingOrNumber.MatchString(inner[0]) {
			inner = inner[1:]
		}
	}
	return command{c.program, c.args[:len(c.args)-len(inner)]}, inner
}

// skipOptions drops leading flags, and the value after each that ends in one of the valued letters.
func skipOptions(args []string, valued string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		flag := args[0]
		args = args[1:]
		if len(args) > 0 && !strings.HasPrefix(flag, "--") && strings.Contains(valued, flag[len(flag)-1:]) {
			args = args[1:]
		}
	}
	return args
}

// looksUp reports whether the command only asks where a program is.
func (c command) looksUp() bool {
	if c.program == "command" {
		return len(c.args) > 0 && slices.Contains([]string{"-v", "-V", "-pv"}, c.args[0])
	}
	return c.program == "which" || c.program == "type" || c.program == "hash"
}

// isAside reports whether the command does its job even if the paths that it names are missing.
func (c command) isAside(want expectation) bool {
	switch c.program {
	case "echo", "printf", ":", "true":
		return true
	case "rm":
		return want == either || c.flagIndex("f", "force") >= 0
	case "mkdir":
		return c.flagIndex("p", "parents") >= 0
	case "ls", "stat", "du", "find":
		return want != success
	case "test", "[":
		return len(c.args) > 0 && c.args[0] == "!" && want == success
	}
	return c.looksUp()
}

// echoed is near enough to what echo or printf prints to find a setting in it.
func (c command) echoed() string {
	separator := " "
	if c.program == "printf" {
		separator = "\n"
	}
	return strings.ReplaceAll(strings.Join(skipOptions(c.args, ""), separator), `\n`, "\n") + "\n"
}

// switchesUser reports whether the command runs something as another user.
func (c command) switchesUser() bool {
	if len(c.args) == 1 && slices.Contains([]string{"--version", "-V", "--help"}, c.args[0]) {
		return false
	}

	switch c.program {
	case "su", "runuser", "sudo", "doas", "chpst", "setuidgid", "s6-setuidgid":
		return true
	case "gosu", "su-exec":
		// `gosu nobody true` is the usual test that it was installed.
		return len(c.args) != 2 || c.args[1] != "true"
	case "setpriv":
		return strings.Contains(c.String(), "uid")
	case "chroot":
		return strings.Contains(c.String(), "--userspec")
	}
	return false
}
