package gitrev

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// CopyGitIfRead gives the copy the working tree's .git, if any of the files that were read belongs to it. A `COPY . /app`
// would otherwise ship .git from the working tree alone.
func (c Checkout) CopyGitIfRead(read []string) error {
	from := filepath.Join(c.Repository, ".git")
	to := filepath.Join(c.top, ".git")

	// In a linked working tree, .git is a file.
	if slices.Contains(read, from) {
		data, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		return os.WriteFile(to, data, 0o644)
	}

	inside := func(file string) bool { return strings.HasPrefix(file, from+string(filepath.Separator)) }
	if !slices.ContainsFunc(read, inside) {
		return nil
	}
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return fmt.Errorf("copy %s, which the build reads: %w; list .git in .dockerignore", from, err)
	}
	return nil
}

// Ignored gives those of the files that git ignores, and that are therefore in no revision. The files are absolute
// paths, and the result is relative to the repository.
func Ignored(ctx context.Context, repository string, files []string) ([]string, error) {
	listing, err := exec.CommandContext(ctx, "git", "-C", repository, "ls-files", "-z", "--others", "--ignored", "--exclude-standard").Output()
	if err != nil {
		return nil, fmt.Errorf("git ls-files: %w", err)
	}

	sorted := slices.Sorted(slices.Values(files))
	var ignored []string
	for name := range strings.SplitSeq(string(listing), "\x00") {
		if _, found := slices.BinarySearch(sorted, filepath.Join(repository, name)); found {
			ignored = append(ignored, name)
		}
	}
	return ignored, nil
}
