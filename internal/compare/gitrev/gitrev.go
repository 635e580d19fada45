// Package gitrev copies a revision out of a git repository, without touching its checkout or its index.
package gitrev

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Checkout is a copy of a revision.
type Checkout struct {
	Commit     string
	Path       string // the counterpart of the path that was asked about
	Submodules bool
	Repository string // the top folder of the working tree that it was taken from
	top        string // that folder's counterpart
}

// Export writes a revision of the repository that holds path into dir. It does not use `git archive`, which applies
// export rules and a umask of its own, and so gives other files than a checkout does.
func Export(ctx context.Context, path, revision, dir string) (Checkout, error) {
	from, name := path, ""
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		from, name = filepath.Dir(path), filepath.Base(path)
	}
	var failure error
	git := func(args ...string) string {
		if failure != nil {
			return ""
		}
		var complaint bytes.Buffer
		cmd := exec.CommandContext(ctx, "git", append([]string{"-C", from, "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"}, args...)...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "GIT_INDEX_FILE="+filepath.Join(dir, "index")), &complaint
		out, err := cmd.Output()
		if err != nil {
			failure = fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(complaint.Bytes()))
		}
		return strings.TrimSuffix(string(out), "\n")
	}
	commit := git("rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	if failure != nil {
		return Checkout{}, fmt.Errorf("%q is no folder, project file or git revision (%w); in a shallow clone, fetch it first", revision, failure)
	}
	prefix, top := git("rev-parse", "--show-prefix"), git("rev-parse", "--show-toplevel")
	from = top
	tree := filepath.Join(dir, filepath.Base(top))
	git("read-tree", commit)
	git("checkout-index", "--all", "--prefix="+tree+"/")
	submodules := strings.Contains("\n"+git("ls-files", "--stage"), "\n160000 ")
	return Checkout{Commit: commit, Path: filepath.Join(tree, prefix, name), Submodules: submodules, Repository: top, top: tree}, failure
}
