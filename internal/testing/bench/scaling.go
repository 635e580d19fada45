package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
)

// generate builds an image of small files, spread over some layers, and gives its archive.
func generate(name string, files, layers int) string {
	dockerfile := "FROM scratch\n"
	for layer := range layers {
		dockerfile += fmt.Sprintf("COPY %d /data/%[1]d\n", layer)
		for i := range files / layers {
			write(fmt.Sprintf("%s/%d/%d/file-%d", name, layer, i/100, i), strings.Repeat(rand.Text(), 20))
		}
	}
	write(name+"/Dockerfile", dockerfile)

	run("layerproof", "run", "-f", name, "-o", name+"-out")
	check(os.RemoveAll(name))
	return name + "-out/images/app.tar"
}

// scaling sets ten times the files, layers, steps and checks beside the usual number.
func (b *bench) scaling() {
	usual := generate("usual", 20_000, 10)
	cases := []struct {
		what        string
		more, usual func() sample
	}{
		{"files (200,000)", sizeOf(generate("files", 200_000, 10)), sizeOf(usual)},
		{"layers (100)", sizeOf(generate("layers", 20_000, 100)), sizeOf(usual)},
		{"steps (120)", buildOf(120), buildOf(12)},
		{"checks (1,000)", checkOf(usual, 1000), checkOf(usual, 100)},
	}

	for _, c := range cases {
		samples := inTurn(b.rounds, c.more, c.usual)
		b.row("ten times the "+c.what, "s", median(samples[0], seconds), median(samples[1], seconds), 12)
		b.row("  its memory", "MB", median(samples[0], megabytes), median(samples[1], megabytes), 10)
	}
}

func sizeOf(archive string) func() sample {
	return func() sample { return run("layerproof", "size", archive) }
}

// buildOf writes a Dockerfile with some RUNs, and gives a build of it in which none is cached.
func buildOf(steps int) func() sample {
	dir := fmt.Sprint("steps-", steps)
	runs := strings.Repeat(`RUN ["/busybox", "mktemp", "/XXXXXX"]`+"\n", steps)
	write(dir+"/busybox", string(must(os.ReadFile("/bin/busybox"))))
	write(dir+"/Dockerfile", "FROM scratch\nCOPY --chmod=755 busybox /\nARG NONCE\n"+runs)

	return func() sample {
		return run("layerproof", "run", "-f", dir, "-o", dir+"-out", "--build-arg=NONCE="+rand.Text())
	}
}

// checkOf writes a contract with some checks for a generated image, and gives the command that checks it.
func checkOf(archive string, checks int) func() sample {
	text := "version: 1\nchecks:\n"
	for i := range checks / 2 {
		text += fmt.Sprintf("  - {content: /data/%d/%d/file-%d, lacks: x}\n  - {absent: '**/missing-%[3]d'}\n", i%10, i/100, i)
	}
	file := fmt.Sprint("checks-", checks, ".yaml")
	write(file, text)

	return func() sample { return run("layerproof", "check", archive, "--contract", file) }
}
