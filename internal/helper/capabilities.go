package helper

import (
	"slices"
	"strings"
)

// Capabilities names the Linux capabilities, each at its number.
var Capabilities = strings.Fields(`chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap linux_immutable
	net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio sys_chroot sys_ptrace sys_pacct
	sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config mknod lease audit_write audit_control setfcap mac_override
	mac_admin syslog wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore`)

// Capability gives the number of "CAP_NET_RAW" or "net_raw", or -1.
func Capability(name string) int {
	return slices.Index(Capabilities, strings.TrimPrefix(strings.ToLower(name), "cap_"))
}

// CapabilitySet has a bit for each capability, as /proc/PID/status shows them.
type CapabilitySet uint64

var (
	// AllCapabilities has every one that has a name.
	AllCapabilities = capabilitySet(Capabilities...)
	// DefaultCapabilities are those that Docker gives a container.
	DefaultCapabilities = capabilitySet("chown", "dac_override", "fowner", "fsetid", "kill", "setgid", "setuid", "setpcap",
		"net_bind_service", "net_raw", "sys_chroot", "mknod", "audit_write", "setfcap")
)

func capabilitySet(names ...string) CapabilitySet {
	var set CapabilitySet
	for _, name := range names {
		set |= 1 << Capability(name)
	}
	return set
}

// Has reports whether the capability with that number is in the set.
func (s CapabilitySet) Has(number int) bool { return s&(1<<number) != 0 }

// Names lists the set, in the kernel's order.
func (s CapabilitySet) Names() []string {
	var names []string
	for number, name := range Capabilities {
		if s.Has(number) {
			names = append(names, name)
		}
	}
	return names
}
