package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build/why"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

// why sets the work of saying why steps ran beside the whole of a run that has nothing to do.
func (b *bench) why() {
	for _, c := range []struct{ steps, files int }{{5, 100}, {100, 100}, {5, 20_000}} {
		dir := fmt.Sprintf("why-%d-%d", c.steps, c.files)
		for i := range c.files {
			write(fmt.Sprintf("%s/src/%d/file-%d", dir, i/100, i), rand.Text())
		}
		write(dir+"/busybox", string(must(os.ReadFile("/bin/busybox"))))
		write(dir+"/Dockerfile", "FROM scratch\nCOPY --chmod=755 busybox /\nCOPY src /src\n"+strings.Repeat(`RUN ["/busybox", "true"]`+"\n", c.steps-2))

		rerun := func() sample { return run("layerproof", "run", "-f", dir, "-o", dir+"-out") }
		explain := explanationOf(dir)
		inTurn(2, rerun, explain) // the first builds, and the second reads the files that were new then

		samples := inTurn(b.rounds+2, explain, rerun)
		work := fmt.Sprintf("why, beside an unchanged run of %d steps and %d files", c.steps, c.files)
		b.row(work, "ms", 1000*median(samples[0], seconds), 1000*median(samples[1], seconds), 0.05)
	}
}

// explanationOf gives all that a run does to explain a folder's image. A run cannot be told to leave that out.
func explanationOf(dir string) func() sample {
	ctx := context.Background()
	host := oci.HostPlatform()
	in := plan.Input{
		File:          "Dockerfile",
		Dockerfile:    must(os.ReadFile(dir + "/Dockerfile")),
		Context:       must(plan.OpenFolder(dir, nil)),
		Platform:      host,
		BuildPlatform: host,
	}
	pl := must(plan.Build(ctx, in, func(context.Context, string, ocispec.Platform) (*plan.Base, error) { return nil, os.ErrNotExist }))
	cache := must(blobcache.Open(dir+"-cache", blobcache.DefaultLimit))

	return func() sample {
		started := time.Now()

		build := must(why.Read(ctx, pl, why.Options{}))
		history := why.LoadHistory(cache, dir)
		build.Explain(history.Earlier("", ""), make([]report.Step, len(pl.Steps)))
		history.Add("", "", build.Record(nil))
		check(history.Save())

		result := report.Image{Record: must(json.Marshal(build.Record(nil)))}
		check(os.WriteFile(dir+".json", must(json.MarshalIndent(result, "", "  ")), 0o644))
		return sample{seconds: time.Since(started).Seconds()}
	}
}
