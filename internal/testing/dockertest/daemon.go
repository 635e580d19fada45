// Package dockertest runs a private Docker daemon, for the tests that take Docker as their judge.
package dockertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Daemon has no network, and shares nothing with a Docker that the machine may have.
type Daemon struct {
	programs, dir string
}

// Start runs the daemon that scripts/docker-daemon has put into a folder, until the test ends. It needs root.
func Start(t *testing.T, programs string) *Daemon {
	t.Helper()
	programs, err := filepath.Abs(programs)
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(programs, "dockerd"), "`make test` unpacks it")

	// A test's own folder has too long a name for the sockets.
	dir, err := os.MkdirTemp("", "docker") //nolint:usetesting // see above
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	d := &Daemon{programs: programs, dir: dir}

	config := filepath.Join(dir, "daemon.json")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `{"deprecated-key-path": %q}`, filepath.Join(dir, "key.json")), 0o600))

	// A /run of its own keeps it from finding the machine's containerd.
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-c", `mount -t tmpfs tmpfs /run && exec dockerd "$@"`, "sh",
		"--config-file", config, "--host", d.Host(), "--data-root", filepath.Join(dir, "data"), "--exec-opt", "native.cgroupdriver=cgroupfs",
		"--iptables=false", "--bridge=none", "--ip-forward=false", "--ip-masq=false", "--shutdown-timeout=1")
	cmd.Env = append(os.Environ(), "PATH="+programs+":"+os.Getenv("PATH"))
	cmd.Stdout = &log
	cmd.Stderr = &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second
	require.NoError(t, cmd.Start())

	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // the log says why it ended
	}()
	t.Cleanup(func() { <-ended })

	for deadline := time.After(2 * time.Minute); d.Run(t, "", "version").Exit != 0; {
		select {
		case <-ended:
			t.Fatalf("dockerd did not start:\n%s", &log)
		case <-deadline:
			t.Fatal("dockerd does not answer")
		case <-time.After(100 * time.Millisecond):
		}
	}
	return d
}

// Host is the daemon's address, as DOCKER_HOST takes it.
func (d *Daemon) Host() string { return "unix://" + filepath.Join(d.dir, "docker.sock") }

// Result is how a command of the client ended.
type Result struct {
	Exit           int
	Stdout, Stderr string
}

// Run runs the client.
func (d *Daemon) Run(t *testing.T, stdin string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()

	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, filepath.Join(d.programs, "docker"), args...)
	cmd.Env = []string{"DOCKER_HOST=" + d.Host(), "DOCKER_CONFIG=" + filepath.Join(d.dir, "client")}
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	return Result{Exit: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// Must runs a command that has to succeed, and gives its output without the last newline.
func (d *Daemon) Must(t *testing.T, args ...string) string {
	t.Helper()
	result := d.Run(t, "", args...)
	require.Zero(t, result.Exit, "docker %s: %s", strings.Join(args, " "), result.Stderr)
	return strings.TrimSuffix(result.Stdout, "\n")
}

// Load loads an archive, and gives the image's ID. Unlike a name, an ID is never looked for in a registry.
func (d *Daemon) Load(t *testing.T, archive string) string {
	t.Helper()
	loaded := strings.Fields(d.Must(t, "load", "--quiet", "--input", archive))
	return d.Must(t, "image", "inspect", "--format", "{{.Id}}", loaded[len(loaded)-1])
}
