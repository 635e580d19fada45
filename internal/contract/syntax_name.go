package contract

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// bareName is the name of one thing, such as a command, a package or an account.
//
// It refuses what can be no such name. No image has a command "curl, wget", so a check that forbids one always passes.
type bareName string

func (n *bareName) UnmarshalText(text []byte) error {
	*n = bareName(text)
	return checkName(string(text))
}

// isGlob does not count a lone [, which is the name of a command.
func (n bareName) isGlob() bool {
	return strings.ContainsAny(string(n), "*?{]")
}

// resembles reports whether another name differs only as prose would change it: in case, in width or by a full stop.
// Where a forbidden name is not there and such a one is, that one was meant.
func (n bareName) resembles(other string) bool {
	return string(n) != other && strings.EqualFold(strings.TrimSuffix(norm.NFKC.String(string(n)), "."), other)
}

func errResembles(given bareName, other string) error {
	return fmt.Errorf("the image has no %q, but it has %q; write it so, or use `absent` or `content` for that exact spelling", given, other)
}

func checkName(name string) error {
	// YAML joins a list that lacks its first dash into "curl - wget".
	parts := slices.DeleteFunc(strings.FieldsFunc(name, separatesNames), func(part string) bool { return part == "-" })
	if len(parts) == 0 {
		return errors.New("the name is empty; give one")
	}
	if err := checkNoShellVariable(name, bracedVariable); err != nil {
		return err
	}
	if len(parts) > 1 {
		return fmt.Errorf("%q looks like several names; write a list, as [%s]", name, list(parts))
	}

	if err := checkVisible(name); err != nil {
		return err
	}
	if parts[0] != name {
		return fmt.Errorf("%q has a stray separator; write %s", name, parts[0])
	}
	if strings.ContainsAny(name, quotationMarks+`\`) {
		return fmt.Errorf("%q has a quotation mark or a backslash as part of the name; remove it", name)
	}
	return checkNoShellVariable(name, anyShellVariable)
}

func separatesNames(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;|，、", r) }

const quotationMarks = "\"'`‘’“”„«»"

// checkVisible refuses the characters that come along with pasted text, and that its reader cannot see.
func checkVisible(text string) error {
	if strings.TrimSpace(text) != text {
		return fmt.Errorf("%+q starts or ends with a space or a line break; remove it", text)
	}

	for _, r := range text {
		if !unicode.IsPrint(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return fmt.Errorf("%+q has the invisible character %U; remove it", text, r)
		}
	}
	return nil
}

var (
	// These are ${DIR} and {{ DIR }}. The group is the variable's name.
	bracedVariable = regexp.MustCompile(`(?:^|[^\\])(?:\$\{|\{\{)\s*\.?(\w+)`)
	// These are also $DIR and $(DIR), which a real name can hold too, as Java's Outer$Inner.class does.
	anyShellVariable = regexp.MustCompile(`(?:^|[^\\])(?:\$[{(]?|\{\{)\s*\.?([A-Za-z_]\w*)`)
)

// checkNoShellVariable refuses a variable in a syntax that contracts do not expand.
func checkNoShellVariable(text string, syntax *regexp.Regexp) error {
	if m := syntax.FindStringSubmatch(text); m != nil {
		return fmt.Errorf("%q has a variable in a form that is not expanded; write ${{ %s }}", text, m[1])
	}
	return nil
}
