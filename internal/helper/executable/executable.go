// Package executable provides the helper's binary for an engine's architecture.
package executable

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image/blobcache"
)

//go:embed prebuilt
var prebuilt embed.FS

// For gives the helper that `make` embedded. A plain `go build` embeds none, and then one is compiled and cached.
func For(ctx context.Context, cache *blobcache.Store, arch string) ([]byte, error) {
	if binary, err := prebuilt.ReadFile("prebuilt/linux-" + arch); err == nil {
		return binary, nil
	}

	source, err := sourceDigest()
	if err != nil {
		return nil, err
	}
	key := "helper " + arch + " " + source.String()

	var binary []byte
	if cache.Load(key, &binary) {
		return binary, nil
	}

	binary, err = compile(ctx, cache, arch)
	if err != nil {
		return nil, fmt.Errorf("this layerproof has no helper for linux/%s built in, and compiling one failed: %w; put Go on PATH, or build layerproof with `make`", arch, err)
	}
	return binary, cache.Save(key, binary)
}

func sourceDigest() (digest.Digest, error) {
	sum := digest.SHA256.Digester()
	err := fs.WalkDir(helper.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}

		data, err := helper.Source.ReadFile(name)
		sum.Hash().Write(data)
		return err
	})
	return sum.Digest(), err
}

// goMod requires nothing, so the helper compiles without a network.
const goMod = "module github.com/layerproof/layerproof\n\ngo 1.26.1\n"

func compile(ctx context.Context, cache *blobcache.Store, arch string) ([]byte, error) {
	dir, err := cache.TempDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	if err := os.CopyFS(filepath.Join(dir, "internal", "helper"), helper.Source); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte(goMod), 0o600); err != nil {
		return nil, err
	}

	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", helper.Name, "./internal/helper/main")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOWORK=off", "GOFLAGS=")
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}

	return os.ReadFile(filepath.Join(dir, helper.Name))
}
