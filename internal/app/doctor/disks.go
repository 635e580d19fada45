package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/layerproof/layerproof/internal/app/sudo"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// littleSpace is less than an image of a gigabyte takes, with its copies in the engine, the cache and the output folder.
const littleSpace = 5_000_000_000

// disks gives the free space wherever a command puts layers.
func disks(ctx context.Context, ws *workspace.Workspace) []report.Fact {
	facts := []report.Fact{
		freeSpace("the output folder", ".", "name a folder on another disk with --out"),
		freeSpace("copies of archives", os.TempDir(), "set TMPDIR to a folder on another disk"),
	}

	if ws.Cache != nil {
		facts = append(facts, freeSpace("the cache", ws.Cache.Dir(), "run `layerproof cache clear`, or set LAYERPROOF_CACHE to a folder on another disk"))
	}
	if info, err := ws.Env.Docker.Info(ctx); err == nil && info.DataDir != "" && ws.Env.Exists(info.DataDir) {
		facts = append(facts, freeSpace("Docker", info.DataDir, "see `docker system df` for what to remove"))
	}
	return facts
}

func freeSpace(purpose, dir, advice string) report.Fact {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return report.Fact{Topic: "disk", Found: fmt.Sprintf("%s, which is for %s: %v", dir, purpose, err), Advice: advice}
	}
	free := int64(disk.Bavail * uint64(disk.Bsize))

	fact := report.Fact{Topic: "disk", Found: fmt.Sprintf("%s free for %s, in %s", units.Bytes(free), purpose, dir)}
	if free < littleSpace {
		fact.Advice = "that is little for large images; free some space, or " + advice
	}
	return fact
}

// cacheFault knows the commonest reason why the cache cannot be opened: some program under `sudo -E` made it root's.
func cacheFault(ws *workspace.Workspace, err error) report.Fact {
	fact := report.Fact{Topic: "cache", Found: "Layerproof's cache cannot be opened", Advice: err.Error()}
	if ws.Options.CacheDir != "" || os.Geteuid() == 0 {
		return fact
	}

	ours, _ := blobcache.DefaultDir() // without a home, neither folder is found
	for _, dir := range []string{filepath.Dir(ours), ours} {
		if info, err := os.Stat(dir); err == nil && ours != "" && sudo.Owner(info) == 0 {
			fact.Found = dir + " is root's, so Layerproof's cache cannot be opened"
			fact.Advice = fmt.Sprintf("run `sudo rm -rf %q && sudo chown $USER %q`", ours, filepath.Dir(ours))
			break
		}
	}
	return fact
}
