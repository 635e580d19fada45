package helper

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/layerproof/layerproof/internal/helper/account"
)

const (
	prSetNoNewPrivs = 38
	// controlFD is a launcher's socket to its parent. Messages on it are gobs, since a variable need not be UTF-8.
	controlFD = 3
)

// launcher is a copy of the helper that waits to be told which command to become. Go lets only a new process change
// itself between fork and exec.
type launcher struct {
	*child
	control *os.File
	replies *gob.Decoder
}

// launchScript is a command, and what its process does to itself first.
type launchScript struct {
	Args, Env []string
	// Self runs the helper, whatever the first argument says.
	Self            bool
	Identity        *account.Identity
	Dir             string
	Drop            CapabilitySet
	Filter          []byte
	NoNewPrivileges bool
	NoStdin         bool
	OneStream       bool // standard error goes to standard output
}

// startError is the image's failure to start a command, as opposed to a fault of the helper.
type startError struct {
	Message string
	Errno   syscall.Errno
}

func (e *startError) Error() string { return e.Message }
func (e *startError) Unwrap() error { return e.Errno }

func newStartError(err error) startError {
	errno, _ := errors.AsType[syscall.Errno](err)
	return startError{Message: err.Error(), Errno: errno}
}

// accountFiles reads the passwd and group files. An image need have neither.
func accountFiles() (passwd, group string) {
	users, _ := os.ReadFile("/etc/passwd")
	groups, _ := os.ReadFile("/etc/group")
	return string(users), string(groups)
}

func resolveUser(spec string) (account.Identity, error) {
	return account.Parse(accountFiles()).Resolve(spec)
}

func (s *launchScript) runAs(user string) error {
	id, err := resolveUser(user)
	if err != nil {
		return err
	}
	s.Identity = &id
	s.setDefault("HOME", id.Home)
	return nil
}

func (s *launchScript) setDefault(name, value string) {
	if _, set := s.variable(name); !set {
		s.Env = append(slices.Clone(s.Env), name+"="+value)
	}
}

func (s *launchScript) variable(name string) (string, bool) {
	for _, kv := range s.Env {
		if value, ok := strings.CutPrefix(kv, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// fork starts a launcher, which is process 1 of new PID and mount namespaces if newContainer is set.
func (r *reaper) fork(newContainer bool, stdin, stdout, stderr *os.File) (*launcher, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	control := os.NewFile(uintptr(pair[0]), "control")

	attr := &syscall.ProcAttr{
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd(), uintptr(pair[1])},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
	if newContainer {
		attr.Sys.Cloneflags = syscall.CLONE_NEWPID | syscall.CLONE_NEWNS
	}
	c, err := r.start(self, append([]string{Name}, Args(verbLaunch, newContainer)...), attr)
	syscall.Close(pair[1])
	if err != nil {
		control.Close()
		return nil, err
	}

	l := &launcher{child: c, control: control, replies: gob.NewDecoder(control)}
	var complaint string
	err = l.replies.Decode(&complaint)
	if err == nil && complaint == "" {
		return l, nil
	}
	control.Close()
	return nil, fmt.Errorf("prepare a process: %w", cmp.Or(err, errors.New(complaint)))
}

// launch returns once the command has started.
func (l *launcher) launch(s launchScript) error {
	defer l.control.Close()
	if err := gob.NewEncoder(l.control).Encode(s); err != nil {
		return err
	}

	// The socket closes unwritten when the exec succeeds.
	var failure startError
	if l.replies.Decode(&failure) == nil {
		return &failure
	}
	return nil
}

// launch is the launcher's own side.
func launch(newContainer bool, _ []string) (int, error) {
	runtime.LockOSThread()
	control := os.NewFile(controlFD, "control")
	replies := gob.NewEncoder(control)

	if newContainer {
		if err := mountProc(); err != nil {
			return exitHelperFailed, replies.Encode(err.Error())
		}
		// Until the entrypoint starts, this is the process 1 of the commands that prepare for it.
		signal.Notify(make(chan os.Signal, 1))
		newReaper()
	}
	if err := replies.Encode(""); err != nil {
		return 0, err
	}

	var s launchScript
	if err := gob.NewDecoder(control).Decode(&s); err != nil {
		return 0, err
	}
	return exitCannotStart, replies.Encode(newStartError(s.become()))
}

// become returns only if it fails.
func (s launchScript) become() error {
	for _, prepare := range []func() error{s.arrangeStreams, s.enterFolder, s.restrict, s.switchUser} {
		if err := prepare(); err != nil {
			return err
		}
	}
	if err := keepOnly(^s.Drop); err != nil {
		return err
	}

	if s.Self {
		// An init keeps the socket, to say whether its command started.
		if s.Args[1] != verbInit {
			syscall.CloseOnExec(controlFD)
		}
		return syscall.Exec(self, s.Args, s.Env)
	}

	syscall.CloseOnExec(controlFD)
	program, err := s.findProgram()
	if err != nil {
		return err
	}
	return fmt.Errorf("exec %s: %w", program, syscall.Exec(program, s.Args, s.Env))
}

// findProgram looks on the command's own PATH.
func (s launchScript) findProgram() (string, error) {
	searchPath, _ := s.variable("PATH")
	if err := os.Setenv("PATH", searchPath); err != nil {
		return "", err
	}
	return findProgram(s.Args[0])
}

func findProgram(name string) (string, error) {
	program, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrDot) {
		return program, nil
	}
	return program, err
}

func (s launchScript) arrangeStreams() error {
	if s.OneStream {
		if err := syscall.Dup3(1, 2, 0); err != nil {
			return err
		}
	}
	if s.NoStdin {
		return openAs(os.DevNull, syscall.O_RDWR, 0)
	}
	return nil
}

// openAs opens a file under the given descriptor.
func openAs(name string, flags, descriptor int) error {
	fd, err := syscall.Open(name, flags|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		return fmt.Errorf("open %s: %w", name, err)
	}
	defer syscall.Close(fd)
	return syscall.Dup3(fd, descriptor, 0)
}

// enterFolder comes while the process is still privileged, as in a container runtime.
func (s launchScript) enterFolder() error {
	if s.Dir == "" {
		return nil
	}
	return os.Chdir(s.Dir)
}

func (s launchScript) restrict() error {
	if err := dropCapabilities(s.Drop); err != nil {
		return err
	}
	if s.NoNewPrivileges {
		if err := prctl(prSetNoNewPrivs, 1); err != nil {
			return fmt.Errorf("set no_new_privs: %w", err)
		}
	}
	if s.Filter == nil {
		return nil
	}
	return filterSystemCalls(s.Filter)
}

func (s launchScript) switchUser() error {
	id := s.Identity
	if id == nil {
		return nil
	}

	// Without this, opening /dev/stdout would fail for anyone but root. It cannot work on every kind of stream.
	for fd := range 3 {
		var stat syscall.Stat_t
		if syscall.Fstat(fd, &stat) == nil && stat.Mode&syscall.S_IFMT != syscall.S_IFCHR {
			_ = syscall.Fchown(fd, int(id.UID), -1)
		}
	}

	groups := make([]int, len(id.Groups))
	for i, g := range id.Groups {
		groups[i] = int(g)
	}
	return errors.Join(syscall.Setgroups(groups), syscall.Setgid(int(id.GID)), syscall.Setuid(int(id.UID)))
}
