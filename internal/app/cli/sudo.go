package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"

	"github.com/docker/cli/cli/config"
	"github.com/moby/buildkit/cmd/buildctl/build"
	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/output/outdir"
)

// toolFolders are where the programs that we may start write within a home: Go, cosign, ssh and credential helpers.
var toolFolders = []string{".config/go", ".config/gcloud", ".aws", ".sigstore", ".ssh"}

// enterUnderSudo keeps root's caches out of the caller's home, and watches the other places that the command writes to.
func (a *app) enterUnderSudo(cmd *cobra.Command, args []string) error {
	if err := a.useRootsCaches(); err != nil {
		return err
	}

	if home := os.Getenv("HOME"); home != "" && a.caller.Holds(home) {
		for _, folder := range toolFolders {
			a.caller.Watch(filepath.Join(home, folder))
		}
	}
	if dir := config.Dir(); a.caller.Holds(dir) {
		a.caller.Watch(dir)
	}

	for _, path := range a.writtenPaths(cmd, args) {
		a.caller.Watch(path)
	}
	return nil
}

// useRootsCaches matters under `sudo -E`, and on macOS, where root keeps the caller's HOME.
func (a *app) useRootsCaches() error {
	root, err := user.LookupId("0")
	if err != nil {
		return fmt.Errorf("find root's home, for the cache: %w", err)
	}
	caches := filepath.Join(root.HomeDir, ".cache")
	ours := filepath.Join(caches, "layerproof")
	env := a.opts.Environment

	// A cache that the caller named is used, and handed back. But the daemon's files must keep the owners that they have
	// in images, so they cannot be part of it.
	if env.CacheDir != "" && a.caller.Holds(env.CacheDir) {
		a.caller.Watch(env.CacheDir)
		env.DaemonDir = filepath.Join(ours, "buildkit")
	}

	if theirs, _ := os.UserCacheDir(); theirs == "" || !a.caller.Holds(theirs) {
		return nil
	}
	env.CacheDir = cmp.Or(env.CacheDir, ours)

	// These are for Go, which may have to compile the helper.
	return errors.Join(os.Setenv("XDG_CACHE_HOME", caches), os.Setenv("GOCACHE", filepath.Join(caches, "go-build")))
}

// writtenPaths lists the files and folders that a command was told to write.
func (a *app) writtenPaths(cmd *cobra.Command, args []string) []string {
	var paths []string
	if out := cmd.Flag("out"); out != nil && out.Value.String() != "" {
		paths = append(paths, out.Value.String())
	}

	for _, text := range a.opts.CacheTo {
		caches, _ := build.ParseExportCache([]string{text}) // the engine reports a mistake
		if len(caches) == 1 && caches[0].Attrs["dest"] != "" {
			paths = append(paths, caches[0].Attrs["dest"])
		}
	}

	switch cmd.Name() {
	case "save":
		paths = append(paths, args...)
	case "pin":
		paths = append(paths, a.projectFolder())
	case "init":
		paths = append(paths, a.projectFolder(), cmd.Flag("contract").Value.String())
	}
	return paths
}

func (a *app) projectFolder() string {
	if info, err := os.Stat(a.opts.File); err == nil && info.IsDir() {
		return a.opts.File
	}
	return filepath.Dir(a.opts.File)
}

// leave gives the user who ran sudo what the command wrote, whatever came of it.
func (a *app) leave() error {
	if a.caller == nil {
		return nil
	}
	errs := []error{a.caller.HandBack()}

	// This also mends an output folder that an earlier run left to root.
	if a.opts.Out != "" {
		for _, name := range outdir.Written(a.opts.Out) {
			errs = append(errs, a.caller.Give(filepath.Join(a.opts.Out, name)))
		}
	}

	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("hand the files back to the user who ran sudo: %w", err)
	}
	return nil
}
