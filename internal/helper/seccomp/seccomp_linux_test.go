package seccomp

import (
	"encoding/binary"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/elastic/go-seccomp-bpf/arch"
	profiles "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/bpf"

	"github.com/layerproof/layerproof/internal/helper"
)

var update = flag.Bool("update", false, "write profile.json again")

func TestTheProfileIsDockers(t *testing.T) {
	want, err := json.Marshal(profiles.DefaultProfile())
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile("profile.json", append(want, '\n'), 0o644))
		return
	}
	assert.JSONEq(t, string(want), string(profileJSON), "run `make generate`")
}

// load gives a function that runs the compiled filter on a system call, whose every argument has the given value.
func load(t *testing.T, architecture string, capabilities helper.CapabilitySet) func(table *arch.Info, number int, argument uint64) int {
	t.Helper()
	compiled, err := Compile(architecture, capabilities)
	require.NoError(t, err)

	raw := make([]bpf.RawInstruction, len(compiled)/8)
	_, err = binary.Decode(compiled, binary.LittleEndian, raw)
	require.NoError(t, err)
	program, _ := bpf.Disassemble(raw)
	vm, err := bpf.NewVM(program)
	require.NoError(t, err)

	return func(table *arch.Info, number int, argument uint64) int {
		words := []uint32{uint32(number), uint32(table.ID), 0, 0}
		for range 6 {
			words = append(words, uint32(argument), uint32(argument>>32))
		}
		data, err := binary.Append(nil, binary.BigEndian, words) // as this machine loads a word
		require.NoError(t, err)
		answer, err := vm.Run(data)
		require.NoError(t, err)
		return answer
	}
}

// Docker's own code chooses the rules, and they are read here one by one.
func TestTheFilterAllowsWhatDockersRulesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sets := []helper.CapabilitySet{0, helper.DefaultCapabilities, helper.AllCapabilities}
	for range 3 {
		sets = append(sets, helper.CapabilitySet(random.Uint64())&helper.AllCapabilities)
	}

	for _, set := range sets {
		var bounding []string
		for _, name := range set.Names() {
			bounding = append(bounding, "CAP_"+strings.ToUpper(name))
		}
		chosen, err := profiles.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{Bounding: bounding}}})
		require.NoError(t, err)
		filter := load(t, runtime.GOARCH, set)

		for _, table := range conventions[runtime.GOARCH] {
			for number, name := range table.SyscallNumbers {
				for _, argument := range []uint64{0, 2, 8, 38, 40, 0x10000000, 0xffffffff, 1<<32 | 2} {
					if got, want := filter(table, number, argument) == allow, allows(chosen, name, argument); got != want {
						t.Fatalf("%s %s(%#x) with %v: allowed is %v", table.Name, name, argument, bounding, got)
					}
				}
			}
		}
	}
}

func allows(profile *specs.LinuxSeccomp, name string, argument uint64) bool {
	return slices.ContainsFunc(profile.Syscalls, func(rule specs.LinuxSyscall) bool {
		if rule.Action != specs.ActAllow || !slices.Contains(rule.Names, name) {
			return false
		}
		if len(rule.Args) == 0 {
			return true
		}

		switch arg := rule.Args[0]; arg.Op {
		case specs.OpLessThan:
			return argument < arg.Value
		case specs.OpMaskedEqual:
			return argument&arg.Value == arg.ValueTwo
		default:
			return argument == arg.Value
		}
	})
}

func TestHowCallsAreRefused(t *testing.T) {
	const notPermitted = refuse | 1
	for architecture, tables := range conventions {
		filter := load(t, architecture, helper.DefaultCapabilities)
		for _, table := range tables {
			assert.Equal(t, allow, filter(table, table.SyscallNames["read"], 0), table.Name)
			assert.Equal(t, notPermitted, filter(table, table.SyscallNames["keyctl"], 0), table.Name)
			assert.Equal(t, notImplemented, filter(table, table.SyscallNames["clone3"], 0), table.Name)
			assert.Equal(t, notImplemented, filter(table, 1000, 0), table.Name)
		}
		assert.Equal(t, notImplemented, filter(arch.S390X, 3, 0))
	}

	const setTLS = 0xf0005 // without it, no 32-bit program starts
	assert.Equal(t, allow, load(t, "arm64", 0)(arch.ARM, setTLS, 0))
}
