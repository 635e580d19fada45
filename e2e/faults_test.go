package e2e_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

// privateProject uses a daemon and a cache of its own. Each ROUND gives a new image, so no stale output can pass for new.
func privateProject(t *testing.T) (p *project, cache string) {
	p = commandLineProject(t, `
-- layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile, contract: contract.yaml}
-- Dockerfile --
FROM BUSYBOX
ARG ROUND PAUSE=0
LABEL round=$ROUND
RUN wget -q http://INSIDE/NONCE/$ROUND; sleep $PAUSE; head -c 4000000 /dev/urandom > /data
-- contract.yaml --
version: 1
checks: [{run: [test, -s, /data]}]
`)
	cache = filepath.Join(scratch, rand.Text()[:8]) // short, to leave room for the socket's name
	p.env = []string{"BUILDKIT_HOST=", "LAYERPROOF_CACHE=" + cache}
	return p, cache
}

// daemons lists the processes that a run with this cache started.
func daemons(cache string) (pids []int) {
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range commands {
		if command, _ := os.ReadFile(file); bytes.Contains(command, []byte(cache+"/")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// wholeRound requires a folder to hold a passing report and the very archive that it names, and gives their round.
func wholeRound(t *testing.T, dir string) string {
	t.Helper()
	r := decode[report.Run](t, read(t, dir, "report.json"))
	require.True(t, r.Passed)
	img := openImage(t, filepath.Join(dir, r.Images[0].Archive)).OCI()
	require.Equal(t, r.Images[0].Digest, img.Descriptor.Digest.String())
	return img.Config.Config.Labels["round"]
}

// lastWhole gives the round of the output that survived a fault, wherever that is.
func lastWhole(t *testing.T, out string) string {
	t.Helper()
	if data, err := os.ReadFile(filepath.Join(out, "report.json")); err == nil && decode[report.Run](t, string(data)).Passed {
		return wholeRound(t, out)
	}
	return wholeRound(t, filepath.Join(out, "previous"))
}

func (p *project) start(round string, args ...string) (*exec.Cmd, *bytes.Buffer) {
	cmd, printed := p.command("layerproof", append([]string{"run", "--out", p.out, "--build-arg=ROUND=" + round}, args...)...), &bytes.Buffer{}
	cmd.Stdout, cmd.Stderr = printed, printed
	require.NoError(p.t, cmd.Start())
	return cmd, printed
}

func awaitRequest(t *testing.T, text string) {
	require.Eventually(t, func() bool { return len(world.seen(text)) > 0 }, 2*time.Minute, 5*time.Millisecond)
}

func requireCleanedUp(t *testing.T, p *project, cache string) {
	t.Helper()
	p.run(0, "--build-arg=ROUND=last")
	assert.Equal(t, "last", wholeRound(t, p.out))
	assert.NoDirExists(t, filepath.Join(p.out, "previous"))
	assert.Empty(t, p.must("find", cache, p.out, "-path", cache+"/store.tmp/*", "-o", "-path", "*/.layerproof/*/*"))
}

func TestAnInterruptLeavesNoDaemonNoMountAndNoHalfOutput(t *testing.T) {
	t.Parallel()
	p, cache := privateProject(t)
	p.run(0, "--build-arg=ROUND=first")
	cmd, printed := p.start("interrupted", "--build-arg=PAUSE=600")
	awaitRequest(t, "/interrupted")
	require.NotEmpty(t, daemons(cache))
	info, err := os.Stat(filepath.Join(cache, "buildkit/run"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o700, info.Mode().Perm(), "the socket is for its owner alone")
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.EqualError(t, cmd.Wait(), "exit status 2")
	assert.Contains(t, printed.String(), "error: interrupted")
	assert.Empty(t, daemons(cache))
	assert.NotContains(t, read(t, "/proc/mounts"), cache)
	assert.Equal(t, "previous\n", p.must("ls", p.out))
	assert.Equal(t, "first", lastWhole(t, p.out))
	requireCleanedUp(t, p, cache)
}

func TestKillingTheProcessOrItsEngineAtAnyPointLosesNothing(t *testing.T) {
	p, cache := privateProject(t)
	p.run(0, "--build-arg=ROUND=first")
	started := time.Now()
	p.run(0, "--build-arg=ROUND=second")
	span, whole := time.Since(started), "second"
	const points = 14
	for i := range points {
		round := fmt.Sprint("killed-", i)
		cmd, printed := p.start(round)
		time.Sleep(span * time.Duration(i+1) / points)
		if i%2 == 0 {
			_ = cmd.Process.Kill() // it may have ended
		} else {
			for _, pid := range daemons(cache) {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		if err := cmd.Wait(); err != nil && i%2 == 1 {
			require.EqualError(t, err, "exit status 2", printed.String())
			assert.Regexp(t, "BuildKit|buildkitd", printed.String())
		}
		require.Eventually(t, func() bool { return len(daemons(cache)) == 0 }, time.Minute, 10*time.Millisecond)
		now := lastWhole(t, p.out)
		require.Contains(t, []string{whole, round}, now)
		if _, err := os.Stat(filepath.Join(p.out, "report.json")); err == nil && now != round && len(world.seen("/"+round)) > 0 {
			assert.False(t, decode[report.Run](t, read(t, p.out, "report.json")).Passed, "a stale report must not pass for this run's")
		}
		whole = now
	}
	assert.NotContains(t, read(t, "/proc/mounts"), cache)
	requireCleanedUp(t, p, cache)
}

func TestAFullDiskIsAClearError(t *testing.T) {
	t.Parallel()
	p, _ := privateProject(t)
	disk := t.TempDir()
	p.must("mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk)
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	p.out, p.env = filepath.Join(disk, "out"), []string{"LAYERPROOF_CACHE=" + filepath.Join(disk, "cache"), "LAYERPROOF_CACHE_LIMIT=0"}
	p.run(0, "--build-arg=ROUND=first")
	// The run needs about 1 MB for the base, 4 for the export, 4 for the sealed layer and 5 for the archive.
	for _, free := range []int64{0, 500e3, 3e6, 7e6, 9.5e6} {
		var fs syscall.Statfs_t
		require.NoError(t, syscall.Statfs(disk, &fs))
		p.must("fallocate", "-l", fmt.Sprint(int64(fs.Bavail)*fs.Bsize-free), filepath.Join(disk, "filler"))
		assert.Contains(t, p.exits(2, p.do("run", fmt.Sprint("--build-arg=ROUND=", free))).all(), "no space left on device")
		assert.Equal(t, "first", lastWhole(t, p.out))
		require.NoError(t, os.Remove(filepath.Join(disk, "filler")))
	}
	requireCleanedUp(t, p, filepath.Join(disk, "cache"))
}

func TestRunsAtOnceAndADamagedCacheCorruptNothing(t *testing.T) {
	t.Parallel()
	p, cache := privateProject(t)
	other := *p
	other.out += "-other"
	var wg sync.WaitGroup
	for i, p := range []*project{p, p, &other} {
		cmd, printed := p.start(strconv.Itoa(i))
		wg.Go(func() { assert.NoError(t, cmd.Wait(), printed) })
	}
	wg.Wait()
	assert.Contains(t, []string{"0", "1"}, wholeRound(t, p.out))
	assert.Equal(t, "2", wholeRound(t, other.out))

	digest := decode[report.Run](t, read(t, other.out, "report.json")).Images[0].Digest
	p.must("sh", "-c", `for blob in "$0"/blobs/sha256/*; do printf damage | dd of="$blob" bs=1 seek=100 conv=notrunc status=none; done`, cache)
	assert.Equal(t, digest, p.run(0, "--build-arg=ROUND=2").Images[0].Digest)
	assert.Equal(t, "2", wholeRound(t, p.out))
	p.must("layerproof", "cache", "clear")
	assert.Empty(t, p.must("find", cache, "-type", "f", "-size", "+100k"))
	assert.Equal(t, report.Ran, p.run(0, "--build-arg=ROUND=2").step("app", 4).Status)
}

func TestADamagedDaemonIsNamedWithItsLogAndItsCure(t *testing.T) {
	t.Parallel()
	p, cache := privateProject(t)
	p.run(0, "--build-arg=ROUND=first")

	// The first keeps it from building, and the second from starting.
	for _, damage := range []string{"rm snapshots/metadata.db", "head -c 99999 /dev/urandom > metadata_v2.db"} {
		p.must("sh", "-ec", `cd "$0"/buildkit/state/runc-*; `+damage, cache)

		printed := p.exits(2, p.do("run", "--build-arg=ROUND=damaged")).all()
		assert.Contains(t, printed, filepath.Join(cache, "buildkit", "daemon.log"))
		assert.Contains(t, printed, "layerproof cache clear")
		assert.NotContains(t, printed, "BUILDKIT_HOST")
		assert.NotRegexp(t, `error: Dockerfile:\d`, printed)
	}

	p.must("layerproof", "cache", "clear")
	p.run(0, "--build-arg=ROUND=mended")
}

func TestAHangUpEndsARunUnlessItIsUnderNohup(t *testing.T) {
	t.Parallel()
	for launcher, exit := range map[string]int{"nohup": 0, "env": 2} {
		p, _ := privateProject(t)
		p.env = nil

		// The tests themselves may be under nohup.
		cmd := p.command("env", "--default-signal=HUP", launcher, "layerproof", "run", "--out", p.out, "--build-arg=ROUND=hung-up-"+launcher, "--build-arg=PAUSE=2")
		require.NoError(t, cmd.Start())
		awaitRequest(t, "/hung-up-"+launcher)
		require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))

		_ = cmd.Wait() // the exit code is judged
		assert.Equal(t, exit, cmd.ProcessState.ExitCode(), launcher)
	}
}

// remoteDaemon starts an empty daemon on a loopback port, and gives its address.
func remoteDaemon(p *project) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(p.t, err)
	address := "tcp://" + listener.Addr().String()
	require.NoError(p.t, listener.Close())
	dir, err := os.MkdirTemp(scratch, "")
	require.NoError(p.t, err)
	cmd := p.command("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "buildkitd", "--config", os.DevNull, "--root", dir, "--addr", address,
		"--otel-socket-path", dir+"/otel", "--oci-worker-net=host", "--containerd-worker=false")
	require.NoError(p.t, cmd.Start())
	p.t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	p.must("buildctl", "--addr", address, "--wait", "debug", "workers")
	return address
}

func TestALayerCacheCarriesABuildToAnEmptyRemoteDaemon(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, `
-- layerproof.yaml --
version: 1
images:
  base: {dockerfile: base}
  child: {dockerfile: child}
-- base --
FROM BUSYBOX
RUN cat /proc/sys/kernel/random/uuid > /base # NONCE
-- child --
FROM base
COPY base /Dockerfile
RUN cat /proc/sys/kernel/random/uuid > /child
`)
	folder := filepath.Join(t.TempDir(), "layers")
	first := p.run(0, "--cache-to=type=local,mode=max,dest="+folder, "--cache-to=type=registry,mode=max,ref=WORLD/layers")
	for _, from := range []string{"type=local,src=" + folder, "WORLD/layers"} {
		p.env = []string{"BUILDKIT_HOST=" + remoteDaemon(p), "LAYERPROOF_CACHE=" + t.TempDir()}
		second := p.run(0, "--cache-from="+from)
		assert.Equal(t, report.Cached, second.step("child", 3).Status, from)
		assert.Equal(t, first.image("child").Digest, second.image("child").Digest, from)
	}
	p.env = []string{"BUILDKIT_HOST=unix://" + filepath.Join(p.dir, "nobody-listens")}
	assert.Contains(t, p.run(2).printed, "connect to BuildKit at unix://")
}

func TestProgressIsLiveOnATerminalAndPlainElsewhere(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, "-- Dockerfile --\nFROM BUSYBOX\nARG ROUND\nRUN echo working && sleep 1 # NONCE\n")
	onTerminal := func(env string) string {
		return p.must("script", "-qec", "env -u NO_COLOR TERM=xterm "+env+" layerproof run -o ../out --build-arg ROUND="+strconv.Itoa(len(env)), os.DevNull)
	}
	live := onTerminal("")
	assert.Contains(t, live, "│ working")
	assert.Contains(t, live, "\x1b[32mPASS")
	assert.NotContains(t, onTerminal("NO_COLOR=1"), "\x1b[32m")
	plain := p.do("run")
	assert.NotContains(t, plain.all(), "\x1b")
	assert.Regexp(t, `(?m)^ran +\d+\.\d+ s  app:3 RUN echo working`, plain.stderr)
	assert.NotRegexp(t, `(?m)^ran `, plain.stdout, "progress goes to stderr alone")
	assert.Contains(t, plain.stdout, "\napp  linux/")
}
