package fileop

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"

	continuity "github.com/containerd/continuity/fs"
	"github.com/moby/buildkit/solver/pb"
	fscopy "github.com/tonistiigi/fsutil/copy"

	"github.com/layerproof/layerproof/internal/helper/account"
)

// copyFrom carries out one source of a COPY or an ADD.
func copyFrom(ctx context.Context, source, target string, a *pb.FileActionCopy, accounts account.DB) error {
	owner, err := ownerOf(a.Owner, accounts)
	if err != nil {
		return err
	}
	if err := requirePaths(source, a.RequiredPaths); err != nil {
		return err
	}
	matches, err := matchSources(source, a)
	if err != nil {
		return err
	}

	info := copyInfo(a, owner)
	dest := rooted(a.Dest)
	for _, match := range matches {
		if a.AttemptUnpackDockerCompatibility {
			unpacked, err := unpack(source, match, target, dest, owner, info)
			if err != nil {
				return err
			}
			if unpacked {
				continue
			}
		}

		if err := fscopy.Copy(ctx, source, match, target, dest, fscopy.WithCopyInfo(info), fscopy.AllowXAttrErrors); err != nil {
			return err
		}
	}
	return nil
}

func copyInfo(a *pb.FileActionCopy, owner *fscopy.User) fscopy.CopyInfo {
	info := fscopy.CopyInfo{
		IncludePatterns:                a.IncludePatterns,
		ExcludePatterns:                a.ExcludePatterns,
		Chown:                          chownTo(owner),
		Utime:                          timestamp(a.Timestamp),
		ModeStr:                        a.ModeStr,
		CopyDirContents:                a.DirCopyContents,
		FollowLinks:                    a.FollowSymlink,
		AlwaysReplaceExistingDestPaths: a.AlwaysReplaceExistingDestPaths,
	}
	if a.ModeStr == "" && a.Mode != unset {
		info.Mode = new(int(a.Mode))
	}
	return info
}

// requirePaths fails if the source lacks one of the paths. A symlink counts, wherever it leads.
func requirePaths(source string, paths []string) error {
	for _, required := range paths {
		dir, err := continuity.RootPath(source, path.Dir(required))
		if err != nil {
			return err
		}
		if _, err := os.Lstat(filepath.Join(dir, path.Base(required))); err != nil {
			return err
		}
	}
	return nil
}

func matchSources(source string, a *pb.FileActionCopy) ([]string, error) {
	if !a.AllowWildcard {
		return []string{rooted(a.Src)}, nil
	}
	return fscopy.ResolveWildcards(source, rooted(a.Src), a.FollowSymlink)
}

// rooted makes a path absolute and clean but for its end, since a last "/" or "/." says that it is a folder.
func rooted(p string) string {
	clean := path.Join("/", p)
	for _, end := range []string{"/.", "/"} {
		if strings.HasSuffix(p, end) {
			return strings.TrimSuffix(clean, "/") + end
		}
	}
	return clean
}
