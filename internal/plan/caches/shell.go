package caches

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// script is what a RUN does, as far as its text shows.
type script struct {
	// commands are those that it runs, with those inside `sh -c`, `env` and the like.
	commands []command
	// lines are the commands, assignments and written texts that may use a cache.
	lines []string
	// asides do not mind a missing cache: a message, `rm -rf`, or a test that the cache is absent.
	asides []string
	// files are those that it writes with echo, printf or a here-document.
	files []file
}

// file is a text file, known by the last part of its path.
type file struct{ name, text string }

// expectation is how a statement has to end for its step to go on as meant.
type expectation int

const (
	success expectation = iota
	failure
	either
)

func (e expectation) opposite() expectation {
	switch e {
	case success:
		return failure
	case failure:
		return success
	}
	return either
}

// maxNesting stops a script that runs an ever longer copy of itself.
const maxNesting = 8

type scriptReader struct {
	script
	variable func(name string) (string, bool)
	nesting  int
	seen     map[string]bool // the programs that were read
}

// readScript reads a command line, which may run one of the files.
func readScript(args []string, files []file, variable func(string) (string, bool)) script {
	r := scriptReader{variable: variable, seen: map[string]bool{}}
	r.files = files
	r.command(args, "", success)
	return r.script
}

var shellShebang = regexp.MustCompile(`^#!.*\b(?:ba|da|a|k|z)?sh\b`)

// source reads the text of a program.
func (r *scriptReader) source(text string) {
	if r.seen[text] || r.nesting == maxNesting {
		return
	}
	r.seen[text] = true
	r.nesting++
	defer func() { r.nesting-- }()

	parsed, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil || strings.HasPrefix(text, "#!") && !shellShebang.MatchString(text) {
		r.foreign(text)
		return
	}
	r.statements(parsed.Stmts, success)
}

// foreign reads a program in another language, in which any string may be a command.
func (r *scriptReader) foreign(text string) {
	r.lines = append(r.lines, text)
	for piece := range strings.FieldsFuncSeq(text, func(c rune) bool { return strings.ContainsRune("\n;&|(\"'`", c) }) {
		if words := strings.Fields(piece); len(words) > 1 {
			r.commands = append(r.commands, newCommand(words))
		}
	}
}

// statements gives what a list prints, as far as that is known.
func (r *scriptReader) statements(list []*syntax.Stmt, want expectation) string {
	var printed strings.Builder
	for _, s := range list {
		printed.WriteString(r.statement(s, "", want))
	}
	return printed.String()
}

func (r *scriptReader) statement(s *syntax.Stmt, input string, want expectation) (printed string) {
	if s.Negated {
		want = want.opposite()
	}

	var outputs []string
	for _, redirect := range s.Redirs {
		target := r.word(redirect.Word, success)
		switch redirect.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			input = r.word(redirect.Hdoc, success)
		case syntax.WordHdoc:
			input = target
		case syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll:
			outputs = append(outputs, target)
		default:
			r.lines = append(r.lines, target)
		}
	}

	printed = r.clause(s.Cmd, input, want)
	for _, name := range outputs {
		r.write(name, printed)
	}
	return printed
}

func (r *scriptReader) write(name, text string) {
	if strings.HasPrefix(name, "/dev/") {
		return
	}
	r.files = append(r.files, file{path.Base(name), text})
	r.lines = append(r.lines, name, text)
}

func (r *scriptReader) clause(clause syntax.Command, input string, want expectation) (printed string) {
	switch c := clause.(type) {
	case nil:
	case *syntax.CallExpr:
		return r.call(c, input, want)
	case *syntax.BinaryCmd:
		return r.pair(c, input, want)
	case *syntax.Block:
		return r.statements(c.Stmts, want)
	case *syntax.Subshell:
		return r.statements(c.Stmts, want)
	case *syntax.IfClause:
		return r.branches(c)
	case *syntax.TestClause:
		r.test(testWords(c), want)
	default:
		return r.parts(c)
	}
	return ""
}

// parts reads the statements, assignments and words of any other piece of syntax.
func (r *scriptReader) parts(node syntax.Node) (printed string) {
	syntax.Walk(node, func(part syntax.Node) bool {
		switch part := part.(type) {
		case *syntax.Stmt:
			printed += r.statement(part, "", success)
		case *syntax.Word:
			r.lines = append(r.lines, r.word(part, success))
		case *syntax.Assign:
			if part.Name == nil || part.Value == nil {
				return true
			}
			r.lines = append(r.lines, part.Name.Value+"="+r.word(part.Value, success))
		default:
			return true
		}
		return false
	})
	return printed
}

func (r *scriptReader) pair(c *syntax.BinaryCmd, input string, want expectation) (printed string) {
	if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
		return r.statement(c.Y, r.statement(c.X, input, want), want)
	}

	first := want
	switch {
	case c.Op == syntax.AndStmt && aborts(c.Y):
		first = failure
	case c.Op == syntax.OrStmt && calls(c.Y, "true", ":", "echo"):
		first = either
	case want == either && !calls(c.Y, "rm", "echo"):
		first = success // it decides whether other work is done
	}
	return r.statement(c.X, input, first) + r.statement(c.Y, "", want)
}

func (r *scriptReader) branches(c *syntax.IfClause) (printed string) {
	condition, body := success, success
	switch {
	case len(c.Then) > 0 && aborts(c.Then[len(c.Then)-1]):
		condition = failure
	case c.Else == nil && len(c.Cond) > 0 && len(c.Then) == 1 && calls(c.Then[0], "rm", "echo"):
		condition, body = either, either
	}

	r.statements(c.Cond, condition)
	printed = r.statements(c.Then, body)
	if c.Else != nil {
		printed += r.branches(c.Else)
	}
	return printed
}

// calls reports whether a statement is a call of one of the programs, and writes no file.
func calls(s *syntax.Stmt, programs ...string) bool {
	writes := func(r *syntax.Redirect) bool { return r.Op != syntax.DplOut && r.Word.Lit() != "/dev/null" }
	if slices.ContainsFunc(s.Redirs, writes) {
		return false
	}

	call, ok := s.Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && slices.Contains(programs, call.Args[0].Lit())
}

// aborts reports whether a statement ends by failing on purpose.
func aborts(s *syntax.Stmt) bool {
	switch c := s.Cmd.(type) {
	case *syntax.CallExpr:
		return calls(s, "false") || calls(s, "exit") && len(c.Args) > 1 && c.Args[1].Lit() != "0"
	case *syntax.BinaryCmd:
		return c.Op == syntax.AndStmt && aborts(c.Y)
	case *syntax.Block:
		return len(c.Stmts) > 0 && aborts(c.Stmts[len(c.Stmts)-1])
	case *syntax.Subshell:
		return len(c.Stmts) > 0 && aborts(c.Stmts[len(c.Stmts)-1])
	}
	return false
}

func (r *scriptReader) call(c *syntax.CallExpr, input string, want expectation) (printed string) {
	for _, assign := range c.Assigns {
		r.parts(assign)
	}
	if len(c.Args) == 0 {
		return ""
	}
	if program := c.Args[0].Lit(); program == "test" || program == "[" {
		r.test(c.Args[1:], want)
		return ""
	}

	args := make([]string, len(c.Args))
	for i, word := range c.Args {
		args[i] = r.word(word, success)
	}
	return r.command(args, input, want)
}

// test reads the words of `test`, `[` or `[[`. An operand that has to be absent or empty is an aside.
func (r *scriptReader) test(words []*syntax.Word, want expectation) {
	operand := want
	for _, word := range words {
		switch text := word.Lit(); {
		case text == "!" || text == "-z":
			operand = operand.opposite()
		case strings.HasPrefix(text, "-"):
		default:
			r.note(r.word(word, operand), operand != success)
			operand = want
		}
	}
}

// testWords gives the words that `test` would have for a `[[`, less the binary operators.
func testWords(c *syntax.TestClause) []*syntax.Word {
	var words []*syntax.Word
	syntax.Walk(c, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.UnaryTest:
			words = append(words, &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: node.Op.String()}}})
		case *syntax.Word:
			words = append(words, node)
			return false
		}
		return true
	})
	return words
}

func (r *scriptReader) note(text string, aside bool) {
	if aside {
		r.asides = append(r.asides, text)
	} else {
		r.lines = append(r.lines, text)
	}
}

// command reads one program's arguments, and whatever that program runs in turn.
func (r *scriptReader) command(args []string, input string, want expectation) (printed string) {
	if len(args) == 0 {
		return ""
	}
	c := newCommand(args)
	r.commands = append(r.commands, c)
	if strings.Contains(args[0], "/") {
		r.lines = append(r.lines, args[0]) // the program itself may lie in a cache
	}

	if text, ok := c.shellText(input); ok {
		r.source(text)
		return ""
	}
	if own, inner := c.unwrap(); len(inner) > 0 {
		r.lines = append(r.lines, own.String())
		return r.command(inner, input, want)
	}
	for _, f := range r.files {
		if f.name == c.scriptFile() {
			r.source(f.text)
		}
	}

	r.note(c.String(), c.isAside(want))
	switch c.program {
	case "echo", "printf":
		return c.echoed()
	case "cat":
		return input
	case "tee":
		for _, name := range c.operands() {
			r.write(name, input)
		}
		return input
	}
	if input != "" {
		r.foreign(input)
	}
	return ""
}

// word gives a word without its quotes. What only the running step can know stays as it is written.
func (r *scriptReader) word(word *syntax.Word, want expectation) string {
	if word == nil {
		return ""
	}

	var text strings.Builder
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(r.word(&syntax.Word{Parts: part.Parts}, want))
		case *syntax.CmdSubst:
			text.WriteString(r.statements(part.Stmts, want) + asWritten(part))
		case *syntax.ProcSubst:
			text.WriteString(r.statements(part.Stmts, want) + asWritten(part))
		case *syntax.ParamExp:
			text.WriteString(r.parameter(part))
		default:
			text.WriteString(asWritten(part))
		}
	}
	return text.String()
}

func (r *scriptReader) parameter(p *syntax.ParamExp) string {
	if p.Param == nil || p.Exp != nil {
		return asWritten(p)
	}
	if value, ok := r.variable(p.Param.Value); ok {
		return value
	}
	return "$" + p.Param.Value
}

func asWritten(node syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter().Print(&text, node) // a builder cannot fail
	return text.String()
}
