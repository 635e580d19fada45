package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

const (
	install   = "npm install -g openclaw@2026.9.6 agent-browser@0.26.0 --ignore-scripts"
	asWritten = "FROM node\nARG NONCE\nRUN " + install + "\nRUN rm -rf /root/.npm\nRUN chown -R sandbox:sandbox /usr/local/lib/node_modules/openclaw\n"
	handTuned = "FROM node\nARG NONCE\nRUN --mount=type=cache,target=/root/.npm " + install + "\n"

	fileChecks = `version: 1
checks:
  - {absent: /root/.npm, scope: final}
  - {path: /usr/local/bin/openclaw, type: symlink}
  - {tree: /usr/local/lib/node_modules/openclaw, owner: "sandbox:sandbox", forbid: 0002}
  - {package: openclaw, version: 2026.9.6}
  - budget: {download: 2GB}
`
)

// nodeImage gives the shipped base as root. Behind a proxy it has the CA bundle too, since a bare buildctl mounts none.
func (b *bench) nodeImage() *oci.Image {
	run("layerproof", "run", "base", "-f", filepath.Join(b.repository, "images"), "-o", "shipped", "--replace", "debian:trixie-slim="+b.debian())

	dockerfile := "FROM base\nUSER root\n"
	if bundle := os.Getenv("SSL_CERT_FILE"); bundle != "" {
		write("node/ca.pem", string(must(os.ReadFile(bundle))))
		dockerfile += "COPY ca.pem /\nENV NODE_EXTRA_CA_CERTS=/ca.pem\n"
	}

	write("node/Dockerfile", dockerfile)
	run("layerproof", "run", "-f", "node", "-o", "node-out", "--replace", "base=shipped/images/base.tar")
	return unpack("node-out/images/app.tar", "node-layout")
}

func unpack(archive, dir string) *oci.Image {
	check(os.MkdirAll(dir, 0o755))
	run("tar", "-xf", archive, "-C", dir)
	return must(oci.OpenLocal(context.Background(), dir, "")).Images[0]
}

// download gives the megabytes that pulling an image takes.
func download(archive string) float64 {
	var size report.Size
	check(json.Unmarshal(run("layerproof", "size", archive, "--format=json").stdout, &size))
	log.Printf("%s: %+v", archive, size.Sizes)
	return float64(size.Download) / 1e6
}

// reference measures an untuned Dockerfile that installs two real npm packages, cleans up late and changes their owner.
func (b *bench) reference() {
	node := b.nodeImage()
	write("case/written", asWritten)
	write("case/tuned", handTuned)
	write("case/contract.yaml", fileChecks)
	write("case/layerproof.yaml", `version: 1
replace: {node: ../node-layout}
images:
  written: {dockerfile: written, contract: contract.yaml}
  pruned: {dockerfile: written, contract: contract.yaml, prune: true}
`)

	// With no output, buildctl runs the steps and does nothing more.
	solve := func(dockerfile string, output ...string) sample {
		return run("buildctl", append([]string{
			"build", "--frontend=dockerfile.v0", "--local=context=case", "--local=dockerfile=case", "--opt=filename=" + dockerfile,
			"--oci-layout=node=node-layout", "--opt=context:node=oci-layout://node@" + node.Descriptor.Digest.String(), "--opt=build-arg:NONCE=" + rand.Text(),
		}, output...)...)
	}
	buildctl := func(dockerfile string) sample {
		return solve(dockerfile, "--output=type=oci,compression=gzip,dest="+dockerfile+".tar")
	}
	// The hand-tuned build also unpacks the base, so that neither timed side pays for that.
	buildctl("tuned")

	var again []sample
	var nonce string
	ours := func(name string) sample {
		return run("layerproof", "run", name, "-f", "case", "-o", name, "--caches=off", "--build-arg=NONCE="+nonce, "--format=json")
	}
	// A new nonce makes the engine run every step. The same one again shows what a run costs with nothing to do.
	coldThenAgain := func() sample {
		nonce = rand.Text()
		first := ours("written")
		phases := first.report().Images[0].Phases
		log.Printf("run: %.1f s, of which build %.1f, export %.1f, seal %.1f, checks %.1f", first.seconds, *phases.Build, *phases.Export, *phases.Seal, *phases.Checks)
		again = append(again, ours("written"))
		return first
	}
	samples := inTurn(b.rounds, coldThenAgain,
		func() sample { return buildctl("written") },
		func() sample { return solve("written") },
		// The daemon makes each layer's tar and keeps it. It neither compresses nor sends them.
		func() sample { return solve("written", "--output=type=image,compression=uncompressed") })
	cold, peer, stepsAlone, tarsAlone := samples[0], samples[1], samples[2], samples[3]

	b.row("run, beside the steps alone", "s", median(cold, seconds), median(stepsAlone, seconds), 1.1)
	b.row("  the steps and the daemon's tars, beside the steps alone", "s", median(tarsAlone, seconds), median(stepsAlone, seconds), noTarget)
	b.row("run, beside buildctl with gzip", "s", median(cold, seconds), median(peer, seconds), 0.8)
	b.row("  its download", "MB", download("written/images/written.tar"), download("written.tar"), 1.03)
	b.row("run again, beside the first", "s", median(again, seconds), median(cold, seconds), 0.05)

	ours("pruned")
	b.row("prune's download, beside tuning by hand", "MB", download("pruned/images/pruned.tar"), download("tuned.tar"), 1.02)

	b.reading("written.tar")
}

// reading sets reading an image beside only decompressing its layers, and beside dive.
func (b *bench) reading(archive string) {
	layers := ""
	for _, l := range unpack(archive, "layers").Manifest.Layers {
		layers += fmt.Sprintf("%d layers/blobs/sha256/%s\n", l.Size, l.Digest.Encoded())
	}
	write("layers.txt", layers)

	samples := inTurn(b.rounds+2,
		func() sample { return run("layerproof", "size", archive) },
		func() sample { return run("layerproof", "check", archive, "--contract=case/contract.yaml") },
		func() sample { return run("sh", "-c", "sort -rn layers.txt | cut -d' ' -f2 | xargs -P2 -n1 pigz -t") },
		func() sample { return run("dive", "--json=dive.json", "docker-archive://"+archive) })
	pigz, dive := samples[2], samples[3]

	for i, name := range []string{"size", "check"} {
		b.row(name+", beside pigz -t", "s", median(samples[i], seconds), median(pigz, seconds), 1.2)
		b.row("  beside dive", "s", median(samples[i], seconds), median(dive, seconds), noTarget)
		b.row("  its memory, beside 100 MB", "MB", median(samples[i], megabytes), 100, 1)
	}
}
