package main

import (
	"crypto/rand"
	"fmt"
	"log"
	"path/filepath"
	"strings"
)

// dagger sets the module beside Dagger's own dockerBuild. That takes its base only from a registry, so the engine must
// be one that shares this machine's loopback.
func (b *bench) dagger() {
	address, stop := startRegistry()
	defer stop()
	for name, step := range map[string]string{"small": "", "large": "RUN for i in $(seq 12); do mkdir /copy-$i && cp -a /usr /copy-$i; done\n"} {
		write(name+"/Dockerfile", "FROM debian\n"+step)
		run("layerproof", "publish", "-f", name, "-o", name+"-out", "--replace=debian="+filepath.Join(b.repository, ".cache/debian.tar"), "--tag="+address+"/"+name+":1")
	}
	b.besideDockerBuild("40 RUNs and 20 COPYs", address, "small", 40, 1.0/3)
	b.besideDockerBuild("20 COPYs onto 1 GB", address, "large", 0, 1.0/20)
}

func (b *bench) besideDockerBuild(work, address, base string, runs int, target float64) {
	prepare := func(runs, copies int) {
		dockerfile := fmt.Sprintf("FROM %s/%s:1\n", address, base)
		for i := range runs {
			dockerfile += fmt.Sprintf("RUN echo %s > /run-%d\n", rand.Text(), i)
		}
		for i := range copies {
			write(fmt.Sprint("steps/file-", i), rand.Text())
			dockerfile += fmt.Sprintf("COPY file-%d /\n", i)
		}
		write("steps/Dockerfile", dockerfile)
	}
	ours := func() sample {
		return run("timeout", "1800", "dagger", "--silent", "--mod", b.repository, "call", "--source=steps",
			"with-service", "--address="+address, "--service=tcp://"+address, "check", "--format=json")
	}
	theirs := func() sample {
		return run("timeout", "1800", "dagger", "--silent", "--no-mod", "-c", "host | directory steps | docker-build | sync")
	}
	// Each side first has the base pulled, and the module compiled.
	prepare(0, 1)
	ours()
	theirs()
	samples := inTurn(b.rounds, func() sample { prepare(runs, 20); return ours() }, func() sample { prepare(runs, 20); return theirs() })
	steps := func(s sample) (total float64) {
		for _, step := range s.report().Images[0].Steps {
			if !strings.HasPrefix(step.Instruction, "FROM") {
				total += *step.Seconds
			}
		}
		return total
	}
	last := samples[0][len(samples[0])-1]
	r := last.report()
	log.Printf("last call: %.1f s, of which the run %.1f, FROM %.1f, steps %.1f, export %.1f", last.seconds, r.Seconds, *r.Images[0].Steps[0].Seconds, steps(last), *r.Images[0].Phases.Export)
	b.row(work+": the steps, beside dockerBuild", "s", median(samples[0], steps), median(samples[1], seconds), target)
	b.row("  the whole call, with the base's import and sealing", "s", median(samples[0], seconds), median(samples[1], seconds), target)
}
