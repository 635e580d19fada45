package helper

import (
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
)

const self = "/proc/self/exe"

// child is a process that the helper started.
type child struct {
	pid   int
	done  chan struct{}
	exit  int // as exitCode gives it
	usage syscall.Rusage
}

func (c *child) exited() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// kill ends the process and its group, and waits for it.
func (c *child) kill() {
	if !c.exited() {
		_ = syscall.Kill(-c.pid, syscall.SIGKILL) // it may have just exited
	}
	<-c.done
}

// reaper waits for every process. The helper is process 1, so orphans come to it, and a zombie would look alive.
type reaper struct {
	mu       sync.Mutex
	children map[int]*child
}

func newReaper() *reaper {
	r := &reaper{children: map[int]*child{}}
	exited := make(chan os.Signal, 1)
	signal.Notify(exited, syscall.SIGCHLD)
	go func() {
		for range exited {
			r.reap()
		}
	}()
	return r
}

func (r *reaper) start(program string, args []string, attr *syscall.ProcAttr) (*child, error) {
	// Without the lock, a quick process could be reaped before it is known.
	r.mu.Lock()
	defer r.mu.Unlock()

	pid, err := syscall.ForkExec(program, args, attr)
	if err != nil {
		return nil, err
	}
	r.children[pid] = &child{pid: pid, done: make(chan struct{})}
	return r.children[pid], nil
}

func (r *reaper) reap() {
	r.mu.Lock()
	defer r.mu.Unlock()

	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, &usage)
		if err != nil || pid <= 0 {
			return
		}

		c := r.children[pid]
		if c == nil {
			continue
		}
		delete(r.children, pid)

		c.usage = usage
		c.exit = exitCode(status)
		close(c.done)
	}
}

// exitCode is the code that a shell would show: 128 plus the signal, if one ended the process.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// onOwnThread is for work that changes its thread's namespaces, identity or filters. The thread is not used again.
func onOwnThread(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- work()
	}()
	return <-result
}

// rawSyscall gives a system call that package syscall has no function for. Its arguments cannot be pointers.
func rawSyscall(number, a, b, c uintptr) (uintptr, error) {
	result, _, errno := syscall.RawSyscall6(number, a, b, c, 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return result, nil
}

func prctl(option, value uintptr) error {
	_, err := rawSyscall(syscall.SYS_PRCTL, option, value, 0)
	return err
}

// native has the numbers that differ by architecture, and that package syscall lacks on one of them.
var native = map[string]struct {
	audit                uint32
	setns, seccomp, bind uintptr
}{
	"amd64": {audit: 0xc000003e, setns: 308, seccomp: 317, bind: 49},
	"arm64": {audit: 0xc00000b7, setns: 268, seccomp: 277, bind: 200},
}[runtime.GOARCH]
