package buildkit

import (
	"cmp"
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
	"golang.org/x/sys/unix"
)

// Daemon is a private buildkitd: one that Layerproof starts for a run, and stops after it.
type Daemon struct {
	Address string

	config    string
	cmd       *exec.Cmd
	exited    chan struct{}
	lock      *flock.Flock
	socketDir string
}

// CheckPrivate says why this machine cannot run a private daemon, or gives nil.
func CheckPrivate() error {
	_, err := findBuildkitd()
	return err
}

func startDaemon(ctx context.Context, dir, configFile string, waiting func()) (*Daemon, error) {
	program, err := findBuildkitd()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}

	d := &Daemon{config: cmp.Or(configFile, os.DevNull), exited: make(chan struct{}), lock: daemonLock(dir)}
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

// findBuildkitd gives the daemon's program, if this machine has all that it needs.
func findBuildkitd() (string, error) {
	if os.Geteuid() != 0 {
		return "", errors.New("a private buildkitd needs root")
	}
	if !mayMount() {
		return "", errors.New("a private buildkitd needs CAP_SYS_ADMIN, which root lacks in an ordinary container")
	}
	for _, name := range []string{"runc", "unshare"} {
		if _, err := exec.LookPath(name); err != nil {
			return "", fmt.Errorf("a private buildkitd needs %s, which is not on PATH", name)
		}
	}

	if self, err := os.Executable(); err == nil {
		beside := filepath.Join(filepath.Dir(self), "buildkitd")
		if program, err := exec.LookPath(beside); err == nil {
			return program, nil
		}
	}

	program, err := exec.LookPath("buildkitd")
	if err != nil {
		return "", errors.New("there is no buildkitd beside layerproof or on PATH (`make` builds one)")
	}
	return program, nil
}

func mayMount() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}

func (d *Daemon) start(ctx context.Context, program, dir string) error {
	if err := d.makeSocketDir(dir); err != nil {
		return err
	}
	socket := filepath.Join(d.socketDir, "buildkitd.sock")
	d.Address = "unix://" + socket

	log, err := os.Create(daemonLog(dir))
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := d.command(ctx, program, dir)
	cmd.Stdout = log
	cmd.Stderr = log
	if err := d.spawn(cmd); err != nil {
		return fmt.Errorf("start the private buildkitd: %w", err)
	}
	d.cmd = cmd

	return d.waitUntilListening(ctx, socket, dir)
}

// makeSocketDir makes a folder whose mode keeps the daemon's sockets for their owner.
func (d *Daemon) makeSocketDir(dir string) error {
	const longest = 80 // a socket's whole path has room for about 100 bytes

	d.socketDir = filepath.Join(dir, "run")
	err := errors.Join(os.RemoveAll(d.socketDir), os.Mkdir(d.socketDir, 0o700))
	if len(d.socketDir) > longest {
		d.socketDir, err = os.MkdirTemp("/tmp", "layerproof-")
	}
	return err
}

// command runs the daemon in namespaces of its own, so that it takes every container and mount with it, however it ends.
func (d *Daemon) command(ctx context.Context, program, dir string) *exec.Cmd {
	cmd := exec.CommandContext(context.WithoutCancel(ctx),
		"unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
		program,
		"--config", d.config,
		"--root", daemonState(dir),
		"--addr", d.Address,
		"--otel-socket-path", filepath.Join(d.socketDir, "otel.sock"),
		"--oci-worker=true",
		"--oci-worker-net=host",
		"--containerd-worker=false",
	)
	cmd.Args = append(cmd.Args, grants...)
	cmd.Env = append(os.Environ(), wholeLogs...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return cmd
}

// spawn starts the command, and closes d.exited when it has ended.
func (d *Daemon) spawn(cmd *exec.Cmd) error {
	started := make(chan error)
	go func() {
		// The death signal is sent when the starting thread ends, so that thread must outlive the daemon.
		runtime.LockOSThread()
		defer close(d.exited)

		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the log says why it ended
		}
	}()
	return <-started
}

func (d *Daemon) waitUntilListening(ctx context.Context, socket, dir string) error {
	var dialer net.Dialer
	deadline := time.After(time.Minute)

	for {
		if conn, err := dialer.DialContext(ctx, "unix", socket); err == nil {
			return conn.Close()
		}

		select {
		case <-d.exited:
			return privateFault(dir, "did not start", exitReason(dir))
		case <-deadline:
			return privateFault(dir, "did not answer within a minute", exitReason(dir))
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Stop ends the daemon, and keeps its cache.
func (d *Daemon) Stop() error {
	if d.cmd != nil {
		d.signalAndWait(syscall.SIGTERM)
		d.signalAndWait(syscall.SIGKILL)
	}
	return errors.Join(os.RemoveAll(d.socketDir), d.lock.Unlock())
}

// signalAndWait gives the daemon's process group a signal, and some time to end. It does nothing if the daemon has ended.
func (d *Daemon) signalAndWait(signal syscall.Signal) {
	select {
	case <-d.exited:
		return
	default:
	}

	_ = syscall.Kill(-d.cmd.Process.Pid, signal) // it may have just ended
	select {
	case <-d.exited:
	case <-time.After(10 * time.Second):
	}
}
