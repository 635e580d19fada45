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
