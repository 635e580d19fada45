package helper

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/layerproof/layerproof/internal/helper/account"
)

const (
	self            = "/proc/self/exe"
	prSetNoNewPrivs = 38
)

type child struct {
	pid   int
	user  string // uid:gid
	done  chan struct{}
	exit  int // 128 plus the signal, if one ended it
	usage syscall.Rusage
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
		if c := r.children[pid]; c != nil {
			delete(r.children, pid)
			if c.exit, c.usage = status.ExitStatus(), usage; status.Signaled() {
				c.exit = 128 + int(status.Signal())
			}
			close(c.done)
		}
	}
}

// launchScript is what a child does to itself between fork and exec, which Go lets only a new process do.
type launchScript struct {
	Identity        *account.Identity
	Dir             string
	DropCaps        []int
	NoNewPrivileges bool
}

// startError is the image's failure to start a command, as opposed to a fault of the helper.
type startError struct {
	Message string
	Errno   syscall.Errno
}

func (e *startError) Error() string { return e.Message }
func (e *startError) Unwrap() error { return e.Errno }

func resolveUser(spec string) (account.Identity, error) {
	// An image need have neither file.
	passwd, _ := os.ReadFile("/etc/passwd")
	group, _ := os.ReadFile("/etc/group")
	return account.Parse(string(passwd), string(group)).Resolve(spec)
}

func (r *reaper) spawn(p Process, drop CapabilitySet, switchUser bool, stdin, stdout, stderr *os.File) (*child, error) {
	script := launchScript{Dir: p.Dir, NoNewPrivileges: p.NoNewPrivileges}
	for n := range 64 {
		if drop.Has(n) {
			script.DropCaps = append(script.DropCaps, n)
		}
	}
	env := p.Env
	if switchUser {
		id, err := resolveUser(p.User)
		if err != nil {
			return nil, err
		}
		script.Identity = &id
		if !slices.ContainsFunc(env, func(kv string) bool { return strings.HasPrefix(kv, "HOME=") }) {
			env = append(slices.Clone(env), "HOME="+id.Home)
		}
	}
	failure, failureW, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer failure.Close()
	r.mu.Lock()
	pid, err := syscall.ForkExec(self, append([]string{Name}, Args(verbLaunch, script, p.Args...)...), &syscall.ProcAttr{
		Env: env, Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd(), failureW.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	c := &child{pid: pid, done: make(chan struct{})}
	if id := script.Identity; id != nil {
		c.user = fmt.Sprintf("%d:%d", id.UID, id.GID)
	}
	r.children[pid] = c
	r.mu.Unlock()
	failureW.Close()
	if err != nil {
		return nil, err
	}
	// The pipe closes unwritten when the exec succeeds.
	if e := new(startError); json.NewDecoder(failure).Decode(e) == nil {
		return nil, e
	}
	return c, nil
}

func launch(s launchScript, command []string) (int, error) {
	runtime.LockOSThread()
	syscall.CloseOnExec(3)
	err := s.apply()
	if err == nil {
		var program string
		if program, err = exec.LookPath(command[0]); err == nil || errors.Is(err, exec.ErrDot) {
			err = fmt.Errorf("exec %s: %w", program, syscall.Exec(program, command, os.Environ()))
		}
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return 127, json.NewEncoder(os.NewFile(3, "failure")).Encode(startError{err.Error(), errno})
}

func (s launchScript) apply() error {
	if err := dropCapabilities(s.DropCaps); err != nil {
		return err
	}
	if s.NoNewPrivileges {
		if err := prctl(prSetNoNewPrivs, 1, 0); err != nil {
			return fmt.Errorf("set no_new_privs: %w", err)
		}
	}
	// Like a container runtime, enter the folder while still privileged.
	if s.Dir != "" {
		if err := os.Chdir(s.Dir); err != nil {
			return err
		}
	}
	id := s.Identity
	if id == nil {
		return nil
	}
	// Without this, opening /dev/stdout would fail for anyone but root. It cannot work on every kind of stream.
	for fd := 1; fd <= 2; fd++ {
		_ = syscall.Fchown(fd, int(id.UID), -1)
	}
	groups := make([]int, len(id.Groups))
	for i, g := range id.Groups {
		groups[i] = int(g)
	}
	return errors.Join(syscall.Setgroups(groups), syscall.Setgid(int(id.GID)), syscall.Setuid(int(id.UID)))
}

func prctl(option, a, b uintptr) error {
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, option, a, b, 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
