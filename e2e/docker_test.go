package e2e_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/testing/dockertest"
	"github.com/layerproof/layerproof/report"
)

// Each case runs on Docker first. What Docker did then becomes a contract, which must come out the same way.
func TestProbesBehaveAsDockerDoes(t *testing.T) {
	t.Parallel()
	const lowPorts = "/proc/sys/net/ipv4/ip_unprivileged_port_start"
	hostSetting := read(t, lowPorts)

	p := newProject(t, dockerCaseImage)
	p.run(0)
	docker := dockertest.Start(t, filepath.Join(repository, ".cache/docker"))
	image := docker.Load(t, p.archive("app"))

	cases := make([]dockerCase, len(dockerCases))
	var running sync.WaitGroup
	slots := make(chan struct{}, 4)
	for i, c := range dockerCases {
		running.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run("on Docker, "+c.Name, func(t *testing.T) { cases[i] = c.record(t, docker, image) })
		})
	}
	running.Wait()
	require.False(t, t.Failed())

	p.put("layerproof.yaml", "version: 1\nimages: {app: {dockerfile: Dockerfile, contract: contract.json}}\n")
	for _, c := range requireSameResults(p, cases, "--allow=security.insecure") {
		assert.NotContains(t, c.Evidence, "the helper was process 1", c.Name)
	}
	assert.Equal(t, hostSetting, read(t, lowPorts))

	if p.dagger {
		return
	}
	p.env = append(p.env, "BUILDKIT_HOST="+startOrdinaryDaemon(t))
	for _, c := range requireSameResults(p, slices.DeleteFunc(cases, func(c dockerCase) bool { return c.nestedOnly })) {
		assert.Contains(t, c.Evidence, "the helper was process 1", c.Name)
	}
}

func requireSameResults(p *project, cases []dockerCase, flags ...string) []report.Check {
	contract, err := json.Marshal(map[string]any{"version": 1, "checks": cases})
	require.NoError(p.t, err)
	p.put("contract.json", string(contract))

	p.do("run", flags...)
	result := decode[report.Run](p.t, read(p.t, p.out, "report.json"))
	require.Empty(p.t, result.Errors)
	checks := result.Images[0].Checks
	require.Len(p.t, checks, len(cases), result.Images[0].Error)

	for i, c := range checks {
		failure := ""
		if len(c.Findings) > 0 {
			failure, _, _ = strings.Cut(cmp.Or(c.Findings[0].Path, "the command"), " (")
		}
		onDocker, _ := json.Marshal(cases[i])
		assert.Empty(p.t, c.Error, c.Name)
		assert.Equal(p.t, cases[i].failure, failure, "with %v\nDocker: %s\nours: %+v", p.env, onDocker, c.Findings)
	}
	return checks
}

// startOrdinaryDaemon starts a BuildKit that grants no privileges, and gives its address.
func startOrdinaryDaemon(t *testing.T) string {
	dir, err := os.MkdirTemp(scratch, "") //nolint:usetesting // a test's own folder has too long a name for a socket
	require.NoError(t, err)
	socket := filepath.Join(dir, "socket")

	cmd := exec.CommandContext(t.Context(), "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "buildkitd",
		"--config", os.DevNull, "--root", filepath.Join(dir, "state"), "--addr", "unix://"+socket, "--otel-socket-path", filepath.Join(dir, "otel"),
		"--oci-worker-net=host", "--containerd-worker=false")
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it

	require.Eventually(t, func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	}, time.Minute, 20*time.Millisecond)
	return "unix://" + socket
}

// dockerCase is a probe, as a contract has it.
type dockerCase struct {
	Name string `json:"name"`
	dockerCommand
	Scenario []dockerStep `json:"scenario,omitempty"`

	Network    string        `json:"network,omitempty"`
	ReadOnly   bool          `json:"read_only,omitempty"`
	Init       bool          `json:"init,omitempty"`
	Tmpfs      []dockerTmpfs `json:"tmpfs,omitempty"`
	Entrypoint []string      `json:"entrypoint,omitzero"`
	settings

	// nestedOnly marks what the manual lists as different without security.insecure.
	nestedOnly bool
	// failure is the step that fell short on Docker.
	failure string
}

type settings struct {
	User            string            `json:"user,omitempty"`
	Env             map[string]string `json:"env,omitempty"`
	Workdir         string            `json:"workdir,omitempty"`
	Add             []string          `json:"add_capabilities,omitempty"`
	Drop            []string          `json:"drop_capabilities,omitempty"`
	NoNewPrivileges bool              `json:"no_new_privileges,omitempty"`
}

type dockerTmpfs struct {
	Path string `json:"path"`
	Size int    `json:"size,omitempty"`
	UID  int    `json:"uid,omitempty"`
	Exec bool   `json:"exec,omitempty"`
}

// dockerCommand gets its exit code and its output from Docker.
type dockerCommand struct {
	Run    []string          `json:"run,omitempty"`
	Stdin  string            `json:"stdin,omitempty"`
	Exit   int               `json:"exit,omitempty"`
	Stdout map[string]string `json:"stdout,omitempty"`
	Stderr map[string]string `json:"stderr,omitempty"`
}

func (c *dockerCommand) expect(t *testing.T, r dockertest.Result) {
	// Two commands that do not work at all would agree, and prove nothing.
	require.NotContains(t, []int{125, 126, 127}, r.Exit, r.Stderr)
	require.NotContains(t, r.Stderr, "not found")
	require.NotContains(t, r.Stderr, "Usage:")
	t.Logf("exit %d, %q, %q", r.Exit, r.Stdout, r.Stderr)

	c.Exit = r.Exit
	c.Stdout = map[string]string{"equals": r.Stdout}
	c.Stderr = map[string]string{"equals": r.Stderr}
}

type dockerStep struct {
	dockerCommand
	Start   []string       `json:"start,omitzero"`
	Wait    map[string]any `json:"wait,omitempty"`
	Signal  string         `json:"signal,omitempty"`
	Stop    bool           `json:"stop,omitempty"`
	Restart bool           `json:"restart,omitempty"`
	Timeout string         `json:"timeout,omitempty"`
}

// flags gives the arguments of `docker run`, up to the image. This daemon has no other network to give.
func (c dockerCase) flags() []string {
	flags := []string{"--pull=never", "--user=" + c.User, "--workdir=" + c.Workdir, "--network=none"}
	flags = append(flags, fmt.Sprint("--read-only=", c.ReadOnly), fmt.Sprint("--init=", c.Init), fmt.Sprint("--security-opt=no-new-privileges:", c.NoNewPrivileges))
	for name, value := range c.Env {
		flags = append(flags, "--env="+name+"="+value)
	}
	for _, name := range c.Add {
		flags = append(flags, "--cap-add="+name)
	}
	for _, name := range c.Drop {
		flags = append(flags, "--cap-drop="+name)
	}

	for _, m := range c.Tmpfs {
		flag := fmt.Sprintf("--tmpfs=%s:uid=%d", m.Path, m.UID)
		if m.Size != 0 {
			flag += fmt.Sprint(",size=", m.Size)
		}
		if m.Exec {
			flag += ",exec"
		}
		flags = append(flags, flag)
	}
	return flags
}

// record runs the case on Docker, and gives it with what Docker did as its expectations.
func (c dockerCase) record(t *testing.T, docker *dockertest.Daemon, image string) dockerCase {
	if c.Run != nil {
		flags := append(c.flags(), "--rm", fmt.Sprint("--interactive=", c.Stdin != ""), "--entrypoint="+c.Run[0], image)
		c.expect(t, docker.Run(t, c.Stdin, slices.Concat([]string{"run"}, flags, c.Run[1:])...))
		return c
	}

	container := dockerContainer{t: t, docker: docker, image: image, flags: c.flags(), entrypoint: c.Entrypoint}
	defer func() { docker.Must(t, "rm", "--force", container.id) }()

	c.Scenario = slices.Clone(c.Scenario)
	for i := range c.Scenario {
		if !container.do(&c.Scenario[i]) {
			c.failure = fmt.Sprint("step ", i+1)
			t.Log("fell short at", c.failure)
			return c
		}
	}
	if !container.accounted && container.awaitExit(time.Second) && container.exitCode() != 0 {
		c.failure = "after the last step"
		t.Log("fell short", c.failure)
	}
	return c
}

// dockerContainer carries out a scenario's steps with Docker's own commands.
type dockerContainer struct {
	t                 *testing.T
	docker            *dockertest.Daemon
	image, id         string
	flags, entrypoint []string
	// logged is how much of the log is from before a restart.
	logged int
	// accounted is set once a step has signalled the entrypoint, or waited for its exit.
	accounted bool
}

// do reports whether the step was met.
func (c *dockerContainer) do(step *dockerStep) bool {
	patience, _ := time.ParseDuration(cmp.Or(step.Timeout, "60s"))

	switch {
	case step.Start != nil:
		c.start(step.Start)
	case step.Run != nil:
		step.expect(c.t, c.docker.Run(c.t, "", append([]string{"exec", c.id}, step.Run...)...))
	case step.Signal != "":
		c.accounted = true
		return c.docker.Run(c.t, "", "kill", "--signal="+step.Signal, c.id).Exit == 0
	case step.Stop:
		c.accounted = true
		c.docker.Must(c.t, "stop", fmt.Sprint("--time=", patience.Seconds()), c.id)
		return c.exitCode() != 137
	case step.Restart:
		c.docker.Must(c.t, "kill", c.id)
		c.docker.Must(c.t, "wait", c.id)
		c.logged = len(c.log())
		c.docker.Must(c.t, "start", c.id)
	case step.Wait["log"] != nil:
		return c.await(patience, func() bool { return strings.Contains(c.log()[c.logged:], step.Wait["log"].(string)) })
	case step.Wait["port"] != nil:
		port := fmt.Sprint(step.Wait["port"])
		return c.await(patience, func() bool {
			return c.docker.Run(c.t, "", "exec", c.id, "nc", "127.0.0.1", port, "-e", "true").Exit == 0
		})
	default:
		c.accounted = true
		if !c.awaitExit(patience) {
			return false
		}
		step.Wait = map[string]any{"exit": c.exitCode()}
		c.t.Log("ended with", step.Wait)
	}
	return true
}

func (c *dockerContainer) start(args []string) {
	command := slices.Concat([]string{"run", "--detach"}, c.flags)
	switch {
	case c.entrypoint == nil:
		command = append(command, c.image)
	case len(c.entrypoint) == 0:
		command = append(command, "--entrypoint=", c.image)
	default:
		command = slices.Concat(command, []string{"--entrypoint=" + c.entrypoint[0], c.image}, c.entrypoint[1:])
	}
	c.id = c.docker.Must(c.t, append(command, args...)...)
}

// await gives up when the container has ended.
func (c *dockerContainer) await(patience time.Duration, met func() bool) bool {
	for deadline := time.Now().Add(patience); !met(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) || c.exited() {
			return met()
		}
	}
	return true
}

func (c *dockerContainer) awaitExit(patience time.Duration) bool { return c.await(patience, c.exited) }

func (c *dockerContainer) log() string { return c.docker.Run(c.t, "", "logs", c.id).Stdout }

func (c *dockerContainer) exited() bool {
	return c.docker.Must(c.t, "inspect", "--format={{.State.Running}}", c.id) == "false"
}

func (c *dockerContainer) exitCode() int {
	code, err := strconv.Atoi(c.docker.Must(c.t, "wait", c.id))
	require.NoError(c.t, err)
	return code
}
