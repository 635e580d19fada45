// Bench measures Layerproof beside its peers, in turn, and prints the ratios. `make bench` runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/layerproof/layerproof/internal/engine/buildkit"
	"github.com/layerproof/layerproof/internal/testing/dockertest"
)

// groups are the benchmarks, by the names that the command line takes.
var groups = map[string]func(*bench){
	"reference": (*bench).reference,
	"reuse":     (*bench).reuse,
	"scaling":   (*bench).scaling,
	"why":       (*bench).why,
	"dagger":    (*bench).dagger,

	"updates":            (*bench).updates,
	"updates-twice":      (*bench).updatesTwice,
	"updates-debian":     (*bench).updatesDebian,
	"updates-hermes":     (*bench).updatesHermes,
	"updates-deepagents": (*bench).updatesDeepAgents,
	"updates-openclaw":   (*bench).updatesOpenClaw,
	"updates-releases":   (*bench).updatesReleases,
	"updates-time":       (*bench).updatesTime,
	"updates-memory":     (*bench).updatesMemory,
}

// bench is the working folder, and the table so far. Any failure ends the program.
type bench struct {
	dir, repository string
	rounds          int
	table           *tabwriter.Writer
}

func main() {
	rounds := flag.Int("rounds", 3, "how often each side is measured")
	flag.Parse()
	log.SetFlags(log.Ltime)

	b := &bench{
		dir:        must(os.MkdirTemp("", "bench")),
		repository: must(os.Getwd()),
		rounds:     *rounds,
		table:      tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0),
	}
	defer os.RemoveAll(b.dir)

	// Layerproof and its peers share one daemon, which starts empty.
	daemon := must(buildkit.StartDaemon(context.Background(), filepath.Join(b.dir, "daemon"), func() {}))
	defer func() { check(daemon.Stop()) }()

	check(os.Setenv("BUILDKIT_HOST", daemon.Address))
	check(os.Setenv("DOCKER_HOST", dockertest.NoHost))
	check(os.Setenv("LAYERPROOF_CACHE", filepath.Join(b.dir, "cache")))
	check(os.Chdir(b.dir))

	fmt.Fprintln(b.table, "work\tours\tpeer\tratio\ttarget\t")
	for _, name := range flag.Args() {
		if groups[name] == nil {
			panic(fmt.Sprintf("no group %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(groups)), ", ")))
		}
		groups[name](b)
	}
	check(b.table.Flush())
}

// debian gives the archive of the root image.
func (b *bench) debian() string { return filepath.Join(b.repository, ".cache/debian.tar") }

func check(err error) {
	if err != nil {
		panic(err) // so that the daemon is stopped and the folder removed
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// noTarget is the target of a ratio that is only shown.
const noTarget = 0

// row adds a ratio to the table, and whether it stays within its target.
func (b *bench) row(work, unit string, ours, peer, target float64) {
	ratio := ours / peer

	var verdict string
	switch {
	case target == noTarget:
		verdict = "\t"
	case ratio <= target:
		verdict = fmt.Sprintf("≤ %.3g\tmet", target)
	default:
		verdict = fmt.Sprintf("≤ %.3g\tMISSED", target)
	}

	line := fmt.Sprintf("%s\t%.2f %s\t%.2f %s\t%.3f\t%s", work, ours, unit, peer, unit, ratio, verdict)
	log.Print(line)
	fmt.Fprintln(b.table, line)
}

func write(name, content string) {
	check(os.MkdirAll(filepath.Dir(name), 0o755))
	check(os.WriteFile(name, []byte(content), 0o644))
}
