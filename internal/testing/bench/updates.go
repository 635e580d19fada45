package main

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/report"
)

// updates runs every case of stable layers. Each is a group of its own too.
func (b *bench) updates() {
	b.updatesTwice()
	b.updatesDebian()
	b.updatesHermes()
	b.updatesDeepAgents()
	b.updatesOpenClaw()
	b.updatesReleases()
	b.updatesTime()
	b.updatesMemory()
}

// buildShipped builds images of the shipped project, or of a copy of it.
func (b *bench) buildShipped(env []string, project, out string, args ...string) *report.Run {
	command := []string{"layerproof", "run", "-f", project, "-o", out, "--format=json", "--replace=debian:trixie-slim=" + b.debian()}
	return run("env", slices.Concat(env, command, args)...).report()
}

func (b *bench) shipped() string { return filepath.Join(b.repository, "images") }

// shippedBase gives the archive of the shipped base, which it builds once.
func (b *bench) shippedBase() string {
	archive := filepath.Join(b.dir, "stable-base/images/base.tar")
	if _, err := os.Stat(archive); err != nil {
		b.buildShipped(nil, b.shipped(), "stable-base", "base")
	}
	return archive
}

// updatesTwice builds the shipped images on two empty engines.
func (b *bench) updatesTwice() {
	cold := func() []string {
		return []string{"BUILDKIT_HOST=", "LAYERPROOF_CACHE=" + must(os.MkdirTemp(b.dir, ""))}
	}
	first := b.buildShipped(cold(), b.shipped(), "first")

	var since []string
	for _, img := range first.Images {
		since = append(since, fmt.Sprintf("--since=%s=first/%s", img.Name, img.Archive))
	}
	second := cold()
	b.buildShipped(second, b.shipped(), "without")
	b.buildShipped(second, b.shipped(), "with", since...)

	for _, img := range first.Images {
		old := openRelease("first/" + img.Archive)
		for _, out := range []string{"with", "without"} {
			now := openRelease(out + "/" + img.Archive)
			work := fmt.Sprintf("%s built twice, %s --since", img.Name, out)

			// Some programs write other bytes each time. Then the layers that hold those may differ, and no others.
			b.row(work+", beside its download", "MB", now.updateFrom(old), float64(img.Size.Download)/1e6, noTarget)
			b.zeroRow("  in layers whose files are the same", now.needlessFrom(old))
		}
	}
}

// zeroRow adds a number of bytes that should be none.
func (b *bench) zeroRow(work string, bytes int64) {
	verdict := "met"
	if bytes > 0 {
		verdict = "MISSED"
	}

	line := fmt.Sprintf("%s\t%d B\t\t\t0 B\t%s", work, bytes, verdict)
	log.Print(line)
	fmt.Fprintln(b.table, line)
}

// updatesDebian adds a package to the shipped base.
func (b *bench) updatesDebian() {
	old := b.shippedBase()
	check(os.CopyFS("grown", os.DirFS(b.shipped())))
	dockerfile := string(must(os.ReadFile("grown/base/Dockerfile")))
	write("grown/base/Dockerfile", strings.Replace(dockerfile, " procps ", " jq procps ", 1))
	write("grown/base/contract.yaml", "version: 1\nchecks:\n  - {package: jq}\n")

	b.buildShipped(nil, "grown", "with", "base", "--since="+old)
	b.buildShipped(nil, "grown", "without", "base")

	const debianLayers = 1
	b.updateRow("jq added to the base", openRelease(old), openRelease("with/images/base.tar"), debianLayers, 1)
	b.updateRow("  without --since", openRelease(old), openRelease("without/images/base.tar"), debianLayers, 1)
}

// updateRow sets an update beside its limit: the changed packages, and 5% of the layers above the base's.
func (b *bench) updateRow(work string, old, now *release, inherited int, target float64) {
	changed, own := now.changedPackagesFrom(old), now.downloadAbove(inherited)
	log.Printf("%s: changed packages %.2f MB, own layers %.2f MB", strings.TrimSpace(work), changed, own)
	b.row(work+", beside its limit", "MB", now.updateFrom(old), changed+own/20, target)
}

// agent is a Dockerfile that installs one version of something on the shipped base, as built or with stable layers.
type agent struct {
	name      string
	inherited int // layers
}

const pipInstall = "RUN python3 -m venv /opt/agent && /opt/agent/bin/pip install --only-binary :all: "

func (b *bench) newAgent(name, steps string) agent {
	base := b.shippedBase()
	write(name+"/Dockerfile", "FROM base\nUSER root\nARG VERSION NONCE\n"+steps+"\n")
	write(name+"/layerproof.yaml", fmt.Sprintf(`version: 1
replace: {base: %q}
images:
  plain: {dockerfile: Dockerfile}
  stable: {dockerfile: Dockerfile, layers: stable}
`, base))
	return agent{name: name, inherited: len(openEnvelope(base).Manifest.Layers)}
}

// build gives the archive of a version, and what the run cost. The image is plain or stable.
func (a agent) build(image, version string, args ...string) (string, sample) {
	out := must(os.MkdirTemp(".", a.name))
	s := run("layerproof", append([]string{"run", image, "-f", a.name, "-o", out, "--format=json", "--build-arg=VERSION=" + version}, args...)...)
	return filepath.Join(out, "images", image+".tar"), s
}

func (a agent) release(image, version string, args ...string) *release {
	archive, _ := a.build(image, version, args...)
	return openRelease(archive)
}

// versionRows follows an agent through some versions.
func (b *bench) versionRows(a agent, target float64, versions ...string) {
	with := a.release("stable", versions[0])
	without := with

	var plain *release
	for i, version := range versions[1:] {
		work := fmt.Sprintf("%s %s to %s", a.name, versions[i], version)
		plain = a.release("plain", version)
		nextWith := a.release("stable", version, "--since="+with.archive)
		nextWithout := a.release("stable", version)

		b.updateRow(work, with, nextWith, a.inherited, target)
		b.updateRow("  without --since", without, nextWithout, a.inherited, target)

		// As it is built, the install is one layer, which differs whole.
		b.row("  beside the layers as built", "MB", nextWith.updateFrom(with), plain.downloadAbove(a.inherited), noTarget)
		b.row("  its chain_bytes", "MB", nextWith.chainFrom(with), plain.downloadAbove(a.inherited), noTarget)
		with, without = nextWith, nextWithout
	}
	b.row("  a first download of its own layers", "MB", with.downloadAbove(a.inherited), plain.downloadAbove(a.inherited), 1.02)
}

func (b *bench) updatesHermes() {
	b.versionRows(b.newAgent("hermes-agent", pipInstall+"hermes-agent==$VERSION"), 1, "0.18.1", "0.18.2", "0.19.0")
}

func (b *bench) updatesDeepAgents() {
	b.versionRows(b.newAgent("deepagents-code", pipInstall+"deepagents-code==$VERSION"), 1, "0.1.56", "0.1.57")
}

func (b *bench) updatesOpenClaw() {
	const install = "RUN NODE_DISABLE_COMPILE_CACHE=1 npm install --prefix /opt/agent --omit=dev --ignore-scripts --no-audit --no-fund openclaw@$VERSION"
	b.versionRows(b.newAgent("openclaw", install), noTarget, "2026.9.5", "2026.9.6")
}

//go:embed releases.py
var releasesScript string

// updatesReleases changes random packages of a real installation, twenty times over.
func (b *bench) updatesReleases() {
	const releases = 20

	a := b.newAgent("releases", "")
	write("releases/releases.py", releasesScript)
	write("releases/Dockerfile", "FROM base\nUSER root\n"+pipInstall+"deepagents-code==0.1.57\nARG VERSION\n"+
		"RUN --mount=type=bind,target=/mnt python3 /mnt/releases.py /opt/agent/lib/python3*/site-packages $VERSION\n")

	old := a.release("stable", "0")
	for number := 1; number <= releases; number++ {
		now := a.release("stable", fmt.Sprint(number), "--since="+old.archive)
		b.updateRow(fmt.Sprintf("release %d of %d", number, releases), old, now, a.inherited, 1)

		check(os.Remove(old.archive))
		old = now
	}
}

// updatesTime sets the run of an update beside a plain one. A new nonce makes the engine install again.
func (b *bench) updatesTime() {
	a := b.newAgent("timed", pipInstall+"deepagents-code==$VERSION")
	old, _ := a.build("stable", "0.1.56")
	a.build("plain", "0.1.57") // fills pip's cache for both sides

	timed := func(image string, args ...string) func() sample {
		return func() sample {
			archive, s := a.build(image, "0.1.57", append(args, "--build-arg=NONCE="+rand.Text())...)
			check(os.Remove(archive))
			return s
		}
	}

	samples := inTurn(b.rounds, timed("stable", "--since="+old), timed("plain"))
	b.row("an update's run, beside a plain one", "s", median(samples[0], seconds), median(samples[1], seconds), 1)
}

// updatesMemory regroups the reference image, and then ten times the usual number of files.
func (b *bench) updatesMemory() {
	regroup := func(archive string, args ...string) func() sample {
		return func() sample {
			cache := must(os.MkdirTemp(b.dir, ""))
			defer os.RemoveAll(cache)
			return run("env", append([]string{"LAYERPROOF_CACHE=" + cache, "layerproof", "prune", archive, "--layers=stable", "-o", "regrouped"}, args...)...)
		}
	}

	a := b.newAgent("written", strings.TrimPrefix(asWritten, "FROM node\nARG NONCE\n"))
	reference, _ := a.build("plain", "", "--caches=off")
	b.row("regrouping the reference image, beside 300 MB of memory", "MB", regroup(reference, "--base="+b.shippedBase())().megabytes, 300, 1)

	samples := inTurn(b.rounds, regroup(generate("many", 200_000, 10)), regroup(generate("few", 20_000, 10)))
	b.row("regrouping ten times the files (200,000)", "s", median(samples[0], seconds), median(samples[1], seconds), 12)
	b.row("  its memory", "MB", median(samples[0], megabytes), median(samples[1], megabytes), 10)
}
