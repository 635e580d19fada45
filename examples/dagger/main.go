// Example builds a base with Dagger's API, checks a Dockerfile on it, and branches on the size.
//
// Try it with `dagger -m examples/dagger call ship`.
package main

import (
	"context"
	"fmt"

	"dagger/example/internal/dagger"
)

// Example shows how another module uses Layerproof.
type Example struct{}

// Ship says whether the site's image is small enough to ship, and fails if it breaks its contract.
// +cache="never"
func (*Example) Ship(
	ctx context.Context,
	// The caller's workspace, which Dagger fills in.
	ws *dagger.Workspace,
	// The site, with its Dockerfile and its contract.
	// +defaultPath="site"
	site *dagger.Directory,
	// The most bytes that a download may have.
	// +default=100000
	limit int,
) (string, error) {
	base := dag.Container().
		WithNewFile("/etc/passwd", "web:x:1000:1000::/srv:/sbin/nologin\n").
		WithUser("1000")

	// From Dagger 1.0 on, a module has to pass its workspace on.
	run := dag.Layerproof(dagger.LayerproofOpts{Ws: ws}).
		WithBase("base", base).
		WithImage(site, dagger.LayerproofWithImageOpts{Name: "site", Contract: site.File("contract.yaml")}).
		Run()

	// However often the run is asked, it builds once.
	if err := run.Assert(ctx); err != nil {
		return "", err
	}
	download, err := run.Image().Size().Download(ctx)
	if err != nil {
		return "", err
	}

	if download > limit {
		return fmt.Sprintf("hold the site back: its %d bytes are over the limit of %d", download, limit), nil
	}

	digest, err := run.Image().Digest(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("ship %s: %d bytes", digest, download), nil
}
