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
	Commit string
	// Path is the copy of the path that was given to Export.
	Path string
	// Submodules is true if the revision has any. Their files are not in the copy.
	Submodules bool
	// Repository is the top folder of the working tree that the copy was taken from.
	Repository string

	top string // the copy's own top folder
}

// submoduleMode starts a submodule's line in `git ls-files --stage`.
const submoduleMode = "160000 "

// Export writes a revision of the repository that holds path into dir. It does not use `git archive`, which applies
// export rules and a umask of its own, and so gives other files than a checkout does.
func Export(ctx context.Context, path, revision, dir string) (Checkout, error) {
	folder, file := path, ""
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		folder, file = filepath.Dir(path), filepath.Base(path)
	}
	repo := repository{dir: folder, index: filepath.Join(dir, "index")}

	commit, err := repo.git(ctx, "rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return Checkout{}, fmt.Errorf("%q is no folder, project file or git revision (%w); in a shallow clone, fetch it first", revision, err)
	}
	prefix, err := repo.git(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return Checkout{}, err
	}
	top, err := repo.git(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return Checkout{}, err
	}

	// In a subfolder, git would check out only what is beneath it.
	repo.dir = top
	tree := filepath.Join(dir, filepath.Base(top))
	if err := repo.checkOut(ctx, commit, tree); err != nil {
		return Checkout{}, err
	}
	entries, err := repo.git(ctx, "ls-files", "--stage")
	if err != nil {
		return Checkout{}, err
	}

	return Checkout{
		Commit:     commit,
		Path:       filepath.Join(tree, prefix, file),
		Submodules: strings.Contains("\n"+entries, "\n"+submoduleMode),
		Repository: top,
		top:        tree,
	}, nil
}

// repository runs git in a folder, with an index file of our own in place of the user's.
type repository struct{ dir, index string }

func (r repository) checkOut(ctx context.Context, commit, tree string) error {
	if _, err := r.git(ctx, "read-tree", commit); err != nil {
		return err
	}

	_, err := r.git(ctx, "checkout-index", "--all", "--prefix="+tree+"/")
	return err
}

// git gives what a command prints, without the last line break.
func (r repository) git(ctx context.Context, args ...string) (string, error) {
	// A sparse checkout would leave files out, and a split index would write into the user's .git.
	options := []string{"-C", r.dir, "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"}

	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Env = append(os.Environ(), "GIT_INDEX_FILE="+r.index)
	cmd.Stderr = &stderr

	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}
