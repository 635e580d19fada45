// Package dockertest runs a private Docker daemon, for the tests that take Docker as their judge or as their engine.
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

// NoHost is a DOCKER_HOST at which nothing listens. It keeps a test from reaching a Docker that the machine has.
const NoHost = "unix:///nonexistent/docker.sock"

// Group is the group whose members may use a daemon's socket.
const Group = "65534"

// Options say which daemon to run.
type Options struct {
	// Programs is the folder that scripts/docker-daemon filled.
	Programs string
	// Root, if it is set, is a folder that scripts/docker-root filled. The daemon is then the one in there, with the
	// containerd image store.
	Root string
}

// Daemon shares nothing with a Docker that the machine may have. It has no network, but a container that is given the
// network "host" has that of the tests.
type Daemon struct {
	programs, dir string
	stop          context.CancelFunc
	ended         chan struct{}
}

// Start runs the daemon that scripts/docker-daemon has put into a folder, until the test ends. It needs root.
func Start(t *testing.T, programs string) *Daemon {
	t.Helper()
	return StartWith(t, Options{Programs: programs})
}

// StartWith is Start with a choice of daemon.
func StartWith(t *testing.T, opts Options) *Daemon {
	t.Helper()
	d, err := Launch(opts)
	require.NoError(t, err)

	t.Cleanup(func() { require.NoError(t, d.Stop()) })
	return d
}

// launcher runs in mount and PID namespaces of its own, with the daemon's folder and its root, if any, as arguments.
//
// A /run of its own keeps dockerd from finding the machine's containerd, and a network of its own from removing the
// machine's bridge. containerd stays in the tests' network, which is what "host" then means for a container.
const launcher = `
dir=$1 root=$2
if [ -n "$root" ]; then
  mount --bind "$root" "$root"
  mount -t tmpfs tmpfs "$root/tmp"
  mkdir -p "$root$dir"
  for shared in /dev /proc /sys "$dir"; do mount --rbind "$shared" "$root$shared"; done
  cd "$root"
  pivot_root . mnt
  hash -r
  umount --lazy mnt
fi

mount -t tmpfs tmpfs /run
touch /run/tests-network
mount --bind /proc/self/ns/net /run/tests-network
containerd --config "$dir/containerd.toml" --root "$dir/containerd" &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.05; done

exec unshare --net dockerd --config-file "$dir/daemon.json" --host "unix://$dir/docker.sock" --group ` + Group + ` --data-root "$dir/data" \
  --containerd /run/containerd/containerd.sock --exec-opt native.cgroupdriver=cgroupfs \
  --iptables=false --bridge=none --ip-forward=false --ip-masq=false --shutdown-timeout=1
`

// runcWrapper stands before runc on PATH, and changes two things in what Docker asks of it.
//
// For the network "host", Docker names its own, where we want that of the tests. And for a privileged container, Docker
// 20.10 asks for every capability, and so fails on a machine whose root lacks one. Those are left out, as in later versions.
const runcWrapper = `#!/bin/sh
for argument; do
  case ${previous:-} in
    --bundle) request=$argument/config.json ;;
    --process) request=$argument ;;
  esac
  previous=$argument
done

if [ -n "${request:-}" ]; then
  sed -i 's|"[^"]*/netns/default"|"/run/tests-network"|' "$request"
  held=$(setpriv --dump | sed -n 's/^Capability bounding set: //p' | tr , '\n')
  for lacking in $(setpriv --list-caps | grep -vxF "$held"); do sed -i "s/,\"CAP_$lacking\"//gI" "$request"; done
fi
PATH=${PATH#*:} exec runc "$@"
`

// Launch runs a daemon until it is stopped. It needs root.
func Launch(opts Options) (*Daemon, error) {
	programs, err := filepath.Abs(opts.Programs)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(programs, "dockerd")); err != nil {
		return nil, fmt.Errorf("%w; `make test` unpacks it", err)
	}

	// A test's own folder has too long a name for the sockets.
	dir, err := os.MkdirTemp("", "docker")
	if err != nil {
		return nil, err
	}

	ctx, stop := context.WithCancel(context.Background())
	d := &Daemon{programs: programs, dir: dir, stop: stop}
	if err := d.start(ctx, opts.Root); err != nil {
		return nil, errors.Join(err, d.Stop())
	}
	return d, nil
}

func (d *Daemon) start(ctx context.Context, root string) error {
	config := fmt.Sprintf(`{"deprecated-key-path": %q}`, filepath.Join(d.dir, "key.json"))
	if root != "" {
		config = `{"features": {"containerd-snapshotter": true}}`
	}
	const containerdConfig = "version = 2\ndisabled_plugins = ['io.containerd.grpc.v1.cri', 'io.containerd.internal.v1.opt']\n"

	err := errors.Join(
		os.Chmod(d.dir, 0o711),
		os.WriteFile(filepath.Join(d.dir, "daemon.json"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(d.dir, "containerd.toml"), []byte(containerdConfig), 0o600),
		os.WriteFile(filepath.Join(d.dir, "runc"), []byte(runcWrapper), 0o700),
	)
	if err != nil {
		return err
	}

	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", launcher, "sh", d.dir, root)
	cmd.Env = []string{"PATH=" + strings.Join([]string{d.dir, d.programs, os.Getenv("PATH"), "/usr/sbin:/usr/bin"}, ":")}
	cmd.Stdout = &log
	cmd.Stderr = &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second
	if err := cmd.Start(); err != nil {
		return err
	}

	d.ended = make(chan struct{})
	go func() {
		defer close(d.ended)
		_ = cmd.Wait() // the log says why it ended
	}()

	for deadline := time.After(2 * time.Minute); d.Command(ctx, "version").Run() != nil; {
		select {
		case <-d.ended:
			return fmt.Errorf("dockerd did not start:\n%s", &log)
		case <-deadline:
			return errors.New("dockerd does not answer")
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

// Stop ends the daemon and its containers, and removes their files.
func (d *Daemon) Stop() error {
	d.stop()
	if d.ended != nil {
		<-d.ended
	}
	return os.RemoveAll(d.dir)
}

// Host is the daemon's address, as DOCKER_HOST takes it.
func (d *Daemon) Host() string { return "unix://" + d.socket() }

func (d *Daemon) socket() string { return filepath.Join(d.dir, "docker.sock") }

// Command gives a command of the client, for this daemon.
func (d *Daemon) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(d.programs, "docker"), args...)
	cmd.Env = []string{"DOCKER_HOST=" + d.Host(), "DOCKER_CONFIG=" + filepath.Join(d.dir, "client")}
	return cmd
}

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
	cmd := d.Command(ctx, args...)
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
