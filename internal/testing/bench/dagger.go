package main

import (
	"crypto/rand"
	"fmt"
	"log"
	"strings"
)

// dagger sets the module beside Dagger's own dockerBuild. That takes its base only from a registry, so the engine must
// be one that shares this machine's loopback.
func (b *bench) dagger() {
	address, stop := startRegistry()
	defer stop()

	for name, step := range map[string]string{"small": "", "large": "RUN for i in $(seq 12); do mkdir /copy-$i && cp -a /usr /copy-$i; done\n"} {
		write(name+"/Dockerfile", "FROM debian\n"+step)
		run("layerproof", "publish", "-f", name, "-o", name+"-out", "--replace=debian="+b.debian(), "--tag="+address+"/"+name+":1")
	}

	b.besideDockerBuild("40 RUNs and 20 COPYs", address, "small", 40, 1.0/3)
	b.besideDockerBuild("20 COPYs onto 1 GB", address, "large", 0, 1.0/20)
}

// writeSteps writes steps that no engine has seen as a Dockerfile, and gives the same as calls of Dagger's API.
func writeSteps(base string, runs, copies int) (script string) {
	dockerfile := "FROM " + base + "\n"
	script = "container | from " + base

	for i := range runs {
		command := fmt.Sprintf("echo %s > /run-%d", rand.Text(), i)
		dockerfile += "RUN " + command + "\n"
		script += " | with-exec -- sh -c '" + command + "'"
	}

	for i := range copies {
		name := fmt.Sprint("file-", i)
		write("steps/"+name, rand.Text())
		dockerfile += "COPY " + name + " /\n"
		script += fmt.Sprintf(" | with-file /%s $($steps | file %[1]s)", name)
	}

	write("steps/Dockerfile", dockerfile)
	return "steps=$(host | directory steps); " + script + " | sync"
}

// stepSeconds is the time of a run's steps, without that of getting its base.
func stepSeconds(s sample) (total float64) {
	for _, step := range s.report().Images[0].Steps {
		if !strings.HasPrefix(step.Instruction, "FROM") {
			total += *step.Seconds
		}
	}
	return total
}

func (b *bench) besideDockerBuild(work, address, base string, runs int, target float64) {
	base = address + "/" + base + ":1"
	shell := func(script string) sample {
		return run("timeout", "1800", "dagger", "--silent", "--no-mod", "-c", script)
	}
	ours := func(runs, copies int, caches string) sample {
		writeSteps(base, runs, copies)
		return run("timeout", "1800", "dagger", "--silent", "--mod", b.repository, "call", "--source=steps", "--caches="+caches,
			"with-service", "--address="+address, "--service=tcp://"+address, "check", "--format=json")
	}
	theirs := func(runs, copies int) sample {
		writeSteps(base, runs, copies)
		return shell("host | directory steps | docker-build | sync")
	}

	// Each side first has the base pulled, and the module compiled.
	ours(0, 1, "on")
	theirs(0, 1)

	samples := inTurn(b.rounds,
		func() sample { return theirs(runs, 20) },
		func() sample { return ours(runs, 20, "on") },
		func() sample { return ours(runs, 20, "off") },
		func() sample { return shell(writeSteps(base, runs, 20)) })
	dockerBuild, withMounts, withoutMounts, bareCalls := samples[0], samples[1], samples[2], samples[3]

	last := withMounts[b.rounds-1]
	r := last.report()
	log.Printf("last call: %.1f s, of which the run %.1f, FROM %.1f, steps %.1f, export %.1f",
		last.seconds, r.Seconds, *r.Images[0].Steps[0].Seconds, stepSeconds(last), *r.Images[0].Phases.Export)

	peer := median(dockerBuild, seconds)
	b.row(work+": the steps, beside dockerBuild", "s", median(withMounts, stepSeconds), peer, target)
	b.row("  with our mounts off", "s", median(withoutMounts, stepSeconds), peer, noTarget)
	b.row("  the whole call, with the module's start and the sealing", "s", median(withMounts, seconds), peer, target)
	b.row("  bare calls of Dagger's API, with no module", "s", median(bareCalls, seconds), peer, noTarget)
}
