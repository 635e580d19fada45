// Package seccomp compiles Docker's default seccomp profile to the program that the kernel runs.
//
// A helper that starts with all privileges has no filter, and must give its commands one. It has the standard library
// alone, so the program is made here and passed to it as data.
package seccomp

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/elastic/go-seccomp-bpf/arch"
	profiles "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"

	"github.com/layerproof/layerproof/internal/helper"
)

// profileJSON is what DefaultProfile of github.com/moby/profiles/seccomp gives (The Moby Authors, Apache-2.0). That
// function exists only on Linux, and a Mac can drive an engine too. A test keeps the two equal.
//
//go:embed profile.json
var profileJSON []byte

var profile = sync.OnceValues(func() (p profiles.Seccomp, err error) {
	err = json.Unmarshal(profileJSON, &p)
	return p, err
})

// conventions has the system call tables of each architecture's kernel: its own, and that of its 32-bit programs.
var conventions = map[string][]*arch.Info{
	"amd64": {arch.X86_64, arch.I386},
	"arm64": {arch.AARCH64, arch.ARM},
}

// The offsets in the kernel's struct seccomp_data, and the answers of a program.
const (
	numberAt, archAt, argumentsAt = 0, 4, 16

	allow          = 0x7fff0000
	refuse         = 0x00050000 // with an error number in the low bits
	notImplemented = refuse | 38
)

// Supports reports whether there is a filter for an engine's architecture.
func Supports(architecture string) bool { return conventions[architecture] != nil }

// Compile gives the filter of a container with these capabilities, as an array of the kernel's struct sock_filter.
func Compile(architecture string, capabilities helper.CapabilitySet) ([]byte, error) {
	if !Supports(architecture) {
		return nil, fmt.Errorf("there is no seccomp filter for an engine on %s", architecture)
	}
	p, err := profile()
	if err != nil {
		return nil, err
	}
	rules := slices.DeleteFunc(slices.Clone(p.Syscalls), func(rule *profiles.Syscall) bool {
		return !applies(rule, architecture, capabilities)
	})

	program := []bpf.Instruction{bpf.LoadAbsolute{Off: archAt, Size: 4}}
	for _, table := range conventions[architecture] {
		section, err := compileTable(table, rules, refuse|uint32(*p.DefaultErrnoRet))
		if err != nil {
			return nil, err
		}
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(table.ID), SkipTrue: 1}, bpf.Jump{Skip: uint32(len(section))})
		program = append(program, section...)
	}
	program = append(program, bpf.RetConstant{Val: notImplemented})

	raw, err := bpf.Assemble(program)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = binary.Write(&out, binary.LittleEndian, raw)
	return out.Bytes(), err
}

// applies follows Docker's choice of rules. The profile's only MinKernel, 4.8, is older than any that an engine runs on.
func applies(rule *profiles.Syscall, architecture string, capabilities helper.CapabilitySet) bool {
	held := func(name string) bool { return capabilities.Has(helper.Capability(name)) }
	lacking := func(name string) bool { return !held(name) }

	if not := rule.Excludes; not != nil && (slices.Contains(not.Arches, architecture) || slices.ContainsFunc(not.Caps, held)) {
		return false
	}
	only := rule.Includes
	if only == nil {
		return true
	}
	return (only.Arches == nil || slices.Contains(only.Arches, architecture)) && !slices.ContainsFunc(only.Caps, lacking)
}

// compileTable goes through the system calls in order. Neighbours that are treated alike share one comparison.
func compileTable(table *arch.Info, rules []*profiles.Syscall, refusal uint32) ([]bpf.Instruction, error) {
	byNumber := map[int][]*profiles.Syscall{}
	for _, rule := range rules {
		for _, name := range rule.Names {
			if number, ok := table.SyscallNames[name]; ok {
				byNumber[number] = append(byNumber[number], rule)
			}
		}
	}

	// Each span ends at a number, and starts after the one before it.
	type span struct {
		last int
		body []bpf.Instruction
	}
	var spans []span
	extend := func(last int, body ...bpf.Instruction) {
		if n := len(spans) - 1; n >= 0 && slices.Equal(spans[n].body, body) {
			spans[n].last = last
			return
		}
		spans = append(spans, span{last, body})
	}

	next := 0
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		switch {
		case number >= armPrivateCalls && next < armPrivateCalls:
			extend(number-1, bpf.RetConstant{Val: notImplemented})
		case number > next:
			extend(number-1, bpf.RetConstant{Val: refusal})
		}
		body, err := compileCall(byNumber[number], refusal)
		if err != nil {
			return nil, fmt.Errorf("compile the seccomp rules for %s: %w", table.SyscallNumbers[number], err)
		}
		extend(number, body...)
		next = number + 1
	}

	section := []bpf.Instruction{bpf.LoadAbsolute{Off: numberAt, Size: 4}}
	for _, s := range spans {
		section = append(section, bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: uint32(s.last), SkipTrue: uint8(len(s.body))})
		section = append(section, s.body...)
	}
	// As runc does for calls that are newer than the profile, so that a C library falls back to older ones.
	return append(section, bpf.RetConstant{Val: notImplemented}), nil
}

// armPrivateCalls is where 32-bit ARM numbers a few calls of its own.
const armPrivateCalls = 0xf0000

// compileCall gives the answer of the first rule whose condition holds.
func compileCall(rules []*profiles.Syscall, refusal uint32) ([]bpf.Instruction, error) {
	const longestJump = 255

	var body []bpf.Instruction
	for _, rule := range rules {
		answer := bpf.RetConstant{Val: allow}
		if rule.Action != specs.ActAllow {
			answer.Val = refusal
		}
		if rule.ErrnoRet != nil {
			answer.Val = refuse | uint32(*rule.ErrnoRet)
		}
		if len(rule.Args) == 0 {
			return append(body, answer), nil
		}

		condition, err := compileCondition(rule.Args)
		if err != nil {
			return nil, err
		}
		body = append(append(body, condition...), answer)
	}

	if len(body) >= longestJump {
		return nil, fmt.Errorf("%d rules are too many", len(rules))
	}
	return append(body, bpf.RetConstant{Val: refusal}), nil
}

// compileCondition skips the instruction after it unless the condition holds. It knows the forms that the profile has.
func compileCondition(args []specs.LinuxSeccompArg) ([]bpf.Instruction, error) {
	arg := args[0]
	if len(args) > 1 || (arg.Value|arg.ValueTwo)>>32 != 0 {
		return nil, fmt.Errorf("the condition %v is not supported", args)
	}
	low := bpf.LoadAbsolute{Off: argumentsAt + 8*uint32(arg.Index), Size: 4}
	high := bpf.LoadAbsolute{Off: low.Off + 4, Size: 4}

	compare := func(test bpf.JumpTest) []bpf.Instruction {
		return []bpf.Instruction{
			high, bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipFalse: 3},
			low, bpf.JumpIf{Cond: test, Val: uint32(arg.Value), SkipFalse: 1},
		}
	}
	switch arg.Op {
	case specs.OpEqualTo:
		return compare(bpf.JumpEqual), nil
	case specs.OpLessThan:
		return compare(bpf.JumpLessThan), nil
	case specs.OpMaskedEqual:
		return []bpf.Instruction{
			low, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: uint32(arg.Value)},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(arg.ValueTwo), SkipFalse: 1},
		}, nil
	}
	return nil, fmt.Errorf("the comparison %s is not supported", arg.Op)
}
