package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Both sides build the same Dockerfile, which makes its own base. dockerBuild would take one only from a registry, and
// an engine need not share this machine's loopback.
const (
	smallBase = "FROM scratch\nCOPY busybox /bin/\nRUN [\"/bin/busybox\", \"--install\", \"/bin\"]\n"
	largeBase = smallBase + "RUN for i in $(seq 200); do mkdir /$i && for j in $(seq 100); do printf %50000s $j > /$i/$j; done; done\n"
)

// dagger sets whole calls of the module beside Dagger's own dockerBuild.
func (b *bench) dagger() {
	b.daggerWarm()
	b.daggerCold("20 tiny RUNs, cold", daggerProject{b, "runs", smallBase}, 20, 0, 1.2)
	b.daggerCold("20 COPYs onto 1 GB", daggerProject{b, "copies", largeBase}, 0, 20, 1.0/15)
	b.daggerLoad()
}

// daggerProject is a repository with a lone Dockerfile.
type daggerProject struct {
	bench     *bench
	dir, base string
}

// create also builds the base on both sides, and has the module compiled.
func (p daggerProject) create() {
	write(p.dir+"/busybox", string(must(os.ReadFile(must(exec.LookPath("busybox"))))))
	check(os.Chmod(p.dir+"/busybox", 0o755))
	run("git", "init", "--quiet", p.dir)

	p.writeSteps(1, 1)
	p.check()
	p.dockerBuild()
}

// writeSteps writes steps that no engine has seen.
func (p daggerProject) writeSteps(runs, copies int) {
	var dockerfile strings.Builder
	dockerfile.WriteString(p.base)

	for i := range runs {
		fmt.Fprintf(&dockerfile, "RUN echo %s > /run-%d\n", rand.Text(), i)
	}
	for i := range copies {
		name := fmt.Sprint("file-", i)
		write(p.dir+"/"+name, rand.Text())
		fmt.Fprintf(&dockerfile, "COPY %s /\n", name)
	}
	write(p.dir+"/Dockerfile", dockerfile.String())
}

// addIgnoredFiles adds 30,000 files of 500 MB in all, which the ignore file leaves out.
func (p daggerProject) addIgnoredFiles() {
	write(p.dir+"/.dockerignore", ".git\nnode_modules\nout\n")

	filler := strings.Repeat("x", 16_640)
	for folder, files := range map[string]int{"node_modules": 27_000, ".git/kept": 2_000, "out": 1_000} {
		for i := range files {
			write(fmt.Sprintf("%s/%s/%d/%d.js", p.dir, folder, i/30, i), rand.Text()+filler)
		}
	}
}

func (p daggerProject) run(args ...string) sample {
	return run("env", append([]string{"--chdir", p.dir, "timeout", "1800", "dagger", "--silent"}, args...)...)
}

// check takes the project from the workspace, as `dagger check` does.
func (p daggerProject) check() sample { return p.run("--mod", p.bench.repository, "call", "check") }

// checkSource has Dagger upload the whole folder first, as it does for dockerBuild.
func (p daggerProject) checkSource() sample {
	return p.run("--mod", p.bench.repository, "call", "--source=.", "check")
}

// idle is the least that any call of the module takes: Dagger loads it, and calls its constructor and one function.
// The prefix keeps that function out of the cache.
func (p daggerProject) idle() sample {
	return p.run("--mod", p.bench.repository, "call", "render", "--report=../report.json", "--prefix="+rand.Text())
}

func (p daggerProject) dockerBuild() sample {
	return p.run("--no-mod", "-c", "host | directory . | docker-build | sync")
}

// daggerWarm repeats a call in which nothing has changed, in a tiny repository and in one with many ignored files.
func (b *bench) daggerWarm() {
	tiny := daggerProject{b, "tiny", smallBase + "COPY . /app\n"}
	write(tiny.dir+"/.dockerignore", ".git\n")
	tiny.create()
	write("report.json", string(tiny.run("--mod", b.repository, "call", "check", "--format=json").stdout))

	cluttered := daggerProject{b, "cluttered", tiny.base}
	cluttered.addIgnoredFiles()
	cluttered.create()

	sides := []func() sample{
		tiny.check, tiny.checkSource, tiny.dockerBuild,
		cluttered.check, cluttered.checkSource, cluttered.dockerBuild,
		tiny.idle,
	}
	inTurn(1, sides...)

	var medians []float64
	for _, samples := range inTurn(b.rounds, sides...) {
		medians = append(medians, median(samples, seconds))
	}
	ours, withSource, theirs := medians[0], medians[1], medians[2]
	theirExtra := medians[5] - theirs

	b.row("a tiny project, warm, beside dockerBuild", "s", ours, theirs, 2.5)
	b.row("  with --source", "s", withSource, theirs, 2.5)
	b.row("  a call that only prints a stored report", "s", medians[6], theirs, noTarget)
	b.row("with 30,000 ignored files, beside without", "s", medians[3], ours, max(1.3, 1+theirExtra/ours))
	b.row("  with --source", "s", medians[4], withSource, max(1.3, 1+theirExtra/withSource))
	b.row("  dockerBuild", "s", medians[5], theirs, noTarget)
}

// daggerCold builds new steps on a base that both sides have.
func (b *bench) daggerCold(work string, p daggerProject, runs, copies int, target float64) {
	p.create()

	afterEdit := func(call func() sample) func() sample {
		return func() sample {
			p.writeSteps(runs, copies)
			return call()
		}
	}
	samples := inTurn(b.rounds, afterEdit(p.check), afterEdit(p.dockerBuild))

	b.row(work+", beside dockerBuild", "s", median(samples[0], seconds), median(samples[1], seconds), target)
}

// daggerLoad measures what takes most of the module's first load on an empty engine: to compile it. Any Go module of
// Dagger's has to compile the bindings, so those are the peer. The standard library comes compiled with Dagger's SDK.
func (b *bench) daggerLoad() {
	module := filepath.Join(b.repository, ".dagger")
	run("env", "--chdir", b.repository, "dagger", "--silent", "develop")

	compile := func(packages ...string) float64 {
		args := append([]string{"GOCACHE=" + filepath.Join(b.dir, "go-cache"), "go", "-C", module, "build"}, packages...)
		cmd := exec.Command("env", args...)
		if printed, err := cmd.CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%s: %v\n%s", cmd, err, printed))
		}
		return float64(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()) / float64(time.Second)
	}

	compile("std")
	bindings := compile("./internal/dagger", "github.com/dagger/otel-go")
	rest := compile("-ldflags=-s -w", "-o", filepath.Join(b.dir, "module"), ".")
	b.row("CPU time to compile the module, beside Dagger's bindings alone", "s", bindings+rest, bindings, noTarget)
}
