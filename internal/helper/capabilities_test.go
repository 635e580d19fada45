package helper

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The numbers are those of linux/capability.h.
func TestCapability(t *testing.T) {
	for name, want := range map[string]int{
		"chown":              0,
		"NET_BIND_SERVICE":   10,
		"CAP_NET_RAW":        13,
		"cap_sys_admin":      21,
		"setfcap":            31,
		"checkpoint_restore": 40,
		"":                   -1,
		"all":                -1,
		"CAP_":               -1,
	} {
		assert.Equal(t, want, Capability(name), name)
	}
}

// The masks are CapEff in /proc/self/status, under `docker run` without and with --privileged.
func TestTheCapabilitySetsAreDockers(t *testing.T) {
	assert.Equal(t, DefaultCapabilities, CapabilitySet(0xa80425fb))
	assert.Equal(t, AllCapabilities, CapabilitySet(0x1ffffffffff))
}

func TestACapabilitySetNamesItsMembersInTheKernelsOrder(t *testing.T) {
	assert.Empty(t, CapabilitySet(0).Names())
	assert.Equal(t, []string{"chown", "net_raw", "bpf"}, capabilitySet("bpf", "chown", "net_raw").Names())
}
