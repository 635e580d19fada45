package helper

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// status is /proc/PID/status, by key. It is empty for a process that is gone.
type status map[string]string

func readStatus(pid int) status {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))

	s := status{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(line, ":")
		s[key] = strings.TrimSpace(value)
	}
	return s
}

// inState takes the letters that ps shows.
func (s status) inState(letters string) bool {
	return s["State"] != "" && strings.Contains(letters, s["State"][:1])
}

// alive is false for a zombie, unless that is only the first of its threads.
func (s status) alive() bool { return len(s) > 0 && (!s.inState("ZX") || s["Threads"] != "1") }

func (s status) bits(key string) uint64 {
	bits, _ := strconv.ParseUint(s[key], 16, 64)
	return bits
}

// ids gives the real, effective and saved id.
func (s status) ids(key string) (ids [3]uint32) {
	_, _ = fmt.Sscan(s[key], &ids[0], &ids[1], &ids[2])
	return ids
}

// descendants gives the living processes that stem from the helper, which are those of the probe. An engine without
// a PID namespace shows others too.
func descendants() map[int]status {
	entries, _ := os.ReadDir("/proc")
	children := map[string]map[int]status{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		s := readStatus(pid)
		if children[s["PPid"]] == nil {
			children[s["PPid"]] = map[int]status{}
		}
		children[s["PPid"]][pid] = s
	}

	found := map[int]status{}
	for parents := []int{os.Getpid()}; len(parents) > 0; parents = parents[1:] {
		for pid, s := range children[strconv.Itoa(parents[0])] {
			parents = append(parents, pid)
			if s.alive() {
				found[pid] = s
			}
		}
	}
	return found
}

// listProcesses leaves out the helper's own.
func listProcesses() []ProcessInfo {
	all := descendants()

	var list []ProcessInfo
	for _, pid := range slices.Sorted(maps.Keys(all)) {
		arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // it may have just exited
		program, _, _ := strings.Cut(string(arguments), "\x00")
		if program == Name {
			continue
		}

		s := all[pid]
		info := ProcessInfo{PID: pid, Name: s["Name"], Program: program, UIDs: s.ids("Uid"), GIDs: s.ids("Gid"), Permitted: CapabilitySet(s.bits("CapPrm"))}
		if numbers := strings.Fields(s["NSpid"]); len(numbers) > 1 {
			info.PID, _ = strconv.Atoi(numbers[1]) // as the container sees it
		}
		list = append(list, info)
	}
	return list
}

// anyBusy reports whether a process of the probe is computing or reading the disk.
func anyBusy() bool {
	for _, s := range descendants() {
		if s.inState("RD") {
			return true
		}
	}
	return false
}

// killDescendants does to the processes what the loss of a container does.
func killDescendants() {
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		left := descendants()
		if len(left) == 0 {
			return
		}
		for pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just exited
		}
	}
}

// handles reports whether the kernel would deliver a signal to the process if that were process 1.
func handles(pid int, sig syscall.Signal) bool {
	expected := func(s status) bool { return (s.bits("SigCgt")|s.bits("SigBlk"))&(1<<(sig-1)) != 0 }
	if sig == syscall.SIGKILL || expected(readStatus(pid)) {
		return true
	}

	// An init sleeps in sigwait, where the signals that it waits for do not show as blocked. They do while it is stopped.
	if syscall.Kill(pid, syscall.SIGSTOP) != nil {
		return false
	}
	defer syscall.Kill(pid, syscall.SIGCONT) //nolint:errcheck // it may have been killed meanwhile

	s := readStatus(pid)
	for deadline := time.Now().Add(5 * time.Second); s.alive() && !s.inState("Tt") && time.Now().Before(deadline); s = readStatus(pid) {
		time.Sleep(time.Millisecond)
	}
	return expected(s)
}
