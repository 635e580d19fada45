package main

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/registry"
)

// reuse sets pulling the shipped base beside building it. Both start from an empty engine, and check its contract.
func (b *bench) reuse() {
	address, stop := startRegistry()
	defer stop()

	check(os.CopyFS("reuse", os.DirFS(filepath.Join(b.repository, "images"))))
	write("reuse/child", "FROM base\n")
	write("reuse/layerproof.yaml", strings.ReplaceAll(`version: 1
images:
  base: {dockerfile: base/Dockerfile, contract: base/contract.yaml, publish: REGISTRY/base}
  child: {dockerfile: child}
`, "REGISTRY", address))

	cold := func(args ...string) sample {
		args = append([]string{"BUILDKIT_HOST=", "LAYERPROOF_CACHE=" + must(os.MkdirTemp(b.dir, "")), "layerproof"}, args...)
		return run("env", append(args, "-f", "reuse", "--format=json", "--replace=debian:trixie-slim="+b.debian())...)
	}
	build := func() sample { return cold("publish", "--rebuild") }
	pull := func() sample {
		s := cold("run")
		if !s.report().Images[0].Reuse.Pulled {
			panic("the base was not reused")
		}
		return s
	}

	samples := inTurn(b.rounds, build, pull)
	b.row("the shipped base by reuse, beside building and pushing it", "s", median(samples[1], seconds), median(samples[0], seconds), noTarget)
}

func startRegistry() (address string, stop func()) {
	blobs := registry.NewDiskBlobHandler(must(os.MkdirTemp(".", "blobs")))
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0)), registry.WithBlobHandler(blobs)))
	return server.Listener.Addr().String(), server.Close
}
