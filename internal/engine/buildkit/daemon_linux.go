package buildkit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// Daemon is a private buildkitd.
type Daemon struct {
	Address string

	cmd     *exec.Cmd
	exited  chan struct{}
	lock    *flock.Flock
	sockets string
}

// StartDaemon starts a buildkitd whose state is in dir. Only one can use that state, so it waits for any other, and
// calls waiting if it must.
func StartDaemon(ctx context.Context, dir string, waiting func()) (*Daemon, error) {
	program, err := findPrograms()
	if err != nil {
		return nil, noEngine(err.Error())
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	d := &Daemon{exited: make(chan struct{}), lock: flock.New(filepath.Join(dir, "daemon.lock"))}
	if locked, _ := d.lock.TryLock(); !locked {
		waiting()
		if _, err := d.lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
			return nil, err
		}
	}
	if err := d.start(ctx, program, dir); err != nil {
		return nil, errors.Join(err, d.Stop())
	}
	return d, nil
}

func findPrograms() (string, error) {
	if os.Geteuid() != 0 {
		return "", errors.New("a private buildkitd needs root")
	}
	for _, name := range []string{"runc", "unshare"} {
		if _, err := exec.LookPath(name); err != nil {
			return "", fmt.Errorf("a private buildkitd needs %s, which is not on PATH", name)
		}
	}
	if self, err := os.Executable(); err == nil {
		if program, err := exec.LookPath(filepath.Join(filepath.Dir(self), "buildkitd")); err == nil {
			return program, nil
		}
	}
	program, err := exec.LookPath("buildkitd")
	if err != nil {
		return "", errors.New("there is no buildkitd beside layerproof or on PATH (`make` builds one)")
	}
	return program, nil
}

func (d *Daemon) start(ctx context.Context, program, dir string) error {
	// The folder's mode keeps the socket for its owner. A socket's path has room for about 100 bytes.
	d.sockets = filepath.Join(dir, "run")
	err := errors.Join(os.RemoveAll(d.sockets), os.Mkdir(d.sockets, 0o700))
	if len(d.sockets) > 80 {
		d.sockets, err = os.MkdirTemp("/tmp", "layerproof-")
	}
	if err != nil {
		return err
	}
	socket := filepath.Join(d.sockets, "buildkitd.sock")
	d.Address = "unix://" + socket
	log, err := os.Create(daemonLog(dir))
	if err != nil {
		return err
	}
	defer log.Close()
	// In namespaces of its own, the daemon takes every container and mount with it, however it ends.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", program,
		"--config", os.DevNull, "--root", filepath.Join(dir, "state"), "--addr", d.Address, "--otel-socket-path", filepath.Join(d.sockets, "otel.sock"),
		"--oci-worker=true", "--oci-worker-net=host", "--containerd-worker=false",
		"--allow-insecure-entitlement=network.host", "--allow-insecure-entitlement=security.insecure")
	cmd.Env = append(os.Environ(), "BUILDKIT_STEP_LOG_MAX_SIZE=-1", "BUILDKIT_STEP_LOG_MAX_SPEED=-1")
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		// The death signal is sent when the starting thread ends, so that thread must outlive the daemon.
		runtime.LockOSThread()
		defer close(d.exited)
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // the log says why it ended
		}
	}()
	if err := <-started; err != nil {
		return noEngine(err.Error())
	}
	d.cmd = cmd
	for deadline := time.After(time.Minute); ; {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", socket); err == nil {
			return conn.Close()
		}
		select {
		case <-d.exited:
			return privateFault(dir, "did not start", lastWords(dir))
		case <-deadline:
			return privateFault(dir, "did not answer within a minute", lastWords(dir))
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Stop ends the daemon, and keeps its cache.
func (d *Daemon) Stop() error {
	if d.cmd != nil {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			select {
			case <-d.exited:
				continue
			default:
			}
			_ = syscall.Kill(-d.cmd.Process.Pid, signal) // it may have just ended
			select {
			case <-d.exited:
			case <-time.After(10 * time.Second):
			}
		}
	}
	return errors.Join(os.RemoveAll(d.sockets), d.lock.Unlock())
}
