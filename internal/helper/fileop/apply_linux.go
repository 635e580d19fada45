package fileop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	continuity "github.com/containerd/continuity/fs"
	"github.com/moby/buildkit/solver/pb"
	fscopy "github.com/tonistiigi/fsutil/copy"

	"github.com/layerproof/layerproof/internal/helper/account"
)

// Apply carries out an operation's actions on target, in order. It expects a umask of 0.
func Apply(ctx context.Context, op *pb.FileOp, target string, input func(int) string) error {
	// Owners are looked up in the file system as it was before the step.
	accounts := account.Parse(readIn(target, "/etc/passwd"), readIn(target, "/etc/group"))
	for _, action := range op.Actions {
		var err error
		switch a := action.Action.(type) {
		case *pb.FileAction_Copy:
			err = copyFrom(ctx, input(int(action.SecondaryInput)), target, a.Copy, accounts)
		case *pb.FileAction_Mkdir:
			err = mkdir(target, a.Mkdir, accounts)
		case *pb.FileAction_Mkfile:
			var name string
			if name, err = continuity.RootPath(target, a.Mkfile.Path); err == nil {
				err = os.WriteFile(name, a.Mkfile.Data, fs.FileMode(a.Mkfile.Mode)&0o777)
			}
		case *pb.FileAction_Rm:
			// No instruction removes anything. This is a salt, whose path does not exist.
		default:
			err = fmt.Errorf("unknown file action %T", a)
		}
		if err != nil {
			// The mounts' paths mean nothing to the user.
			return errors.New(strings.NewReplacer(target, "", input(int(action.SecondaryInput)), "").Replace(err.Error()))
		}
	}
	return nil
}

// Merge lays a folder over target as an unpacker would lay a layer: it replaces whatever is in its way.
func Merge(ctx context.Context, layer, target string) error {
	return fscopy.Copy(ctx, layer, "/", target, "/", fscopy.WithCopyInfo(fscopy.CopyInfo{CopyDirContents: true, AlwaysReplaceExistingDestPaths: true}), fscopy.AllowXAttrErrors)
}

func readIn(root, name string) string {
	name, err := continuity.RootPath(root, name)
	if err != nil {
		return ""
	}
	data, _ := os.ReadFile(name) // an image need not have it
	return string(data)
}

// owner follows BuildKit, which takes a name that it cannot find for root, and a lone number for the group too.
func owner(opt *pb.ChownOpt, accounts account.DB) (*fscopy.User, fscopy.Chowner, error) {
	if opt == nil {
		return nil, func(old *fscopy.User) (*fscopy.User, error) { return old, nil }, nil
	}
	for _, name := range []*pb.NamedUserOpt{opt.User.GetByName(), opt.Group.GetByName()} {
		if name != nil && name.Input < 0 {
			return nil, nil, fmt.Errorf("the owner %q cannot be looked up, since --link and scratch start from no files; give a number", name.Name)
		}
	}
	u := &fscopy.User{UID: int(opt.User.GetByID()), GID: int(opt.User.GetByID())}
	if name := opt.User.GetByName(); name != nil {
		user, _ := accounts.User(name.Name)
		u.UID, u.GID = int(user.UID), int(user.GID)
	}
	if name := opt.Group.GetByName(); name != nil {
		if group, ok := accounts.Group(name.Name); ok {
			u.GID = int(group.GID)
		}
	} else if opt.Group != nil {
		u.GID = int(opt.Group.GetByID())
	}
	return u, func(*fscopy.User) (*fscopy.User, error) { return u, nil }, nil
}

func timestamp(nanoseconds int64) *time.Time {
	if nanoseconds == -1 {
		return nil
	}
	return new(time.Unix(0, nanoseconds))
}

func mkdir(target string, a *pb.FileActionMkDir, accounts account.DB) error {
	_, chown, err := owner(a.Owner, accounts)
	if err != nil {
		return err
	}
	dir, err := continuity.RootPath(target, a.Path)
	if err == nil {
		_, err = fscopy.MkdirAll(dir, fs.FileMode(a.Mode)&0o777, chown, timestamp(a.Timestamp))
	}
	return err
}

// rooted cleans a path but for its end, since a last "/" or "/." says that it is a folder.
func rooted(p string) string {
	clean := path.Join("/", p)
	for _, end := range []string{"/.", "/"} {
		if strings.HasSuffix(p, end) {
			return strings.TrimSuffix(clean, "/") + end
		}
	}
	return clean
}

func copyFrom(ctx context.Context, source, target string, a *pb.FileActionCopy, accounts account.DB) error {
	user, chown, err := owner(a.Owner, accounts)
	if err != nil {
		return err
	}
	info := fscopy.CopyInfo{
		IncludePatterns: a.IncludePatterns, ExcludePatterns: a.ExcludePatterns, Chown: chown, Utime: timestamp(a.Timestamp), ModeStr: a.ModeStr,
		CopyDirContents: a.DirCopyContents, FollowLinks: a.FollowSymlink, AlwaysReplaceExistingDestPaths: a.AlwaysReplaceExistingDestPaths,
	}
	if a.ModeStr == "" && a.Mode != -1 {
		info.Mode = new(int(a.Mode))
	}
	for _, required := range a.RequiredPaths {
		if dir, err := continuity.RootPath(source, path.Dir(required)); err != nil {
			return err
		} else if _, err := os.Lstat(filepath.Join(dir, path.Base(required))); err != nil {
			return err
		}
	}
	matches := []string{rooted(a.Src)}
	if a.AllowWildcard {
		if matches, err = fscopy.ResolveWildcards(source, matches[0], a.FollowSymlink); err != nil {
			return err
		}
	}
	for _, match := range matches {
		if a.AttemptUnpackDockerCompatibility {
			if unpacked, err := unpack(source, match, target, rooted(a.Dest), user, info); err != nil {
				return err
			} else if unpacked {
				continue
			}
		}
		if err := fscopy.Copy(ctx, source, match, target, rooted(a.Dest), fscopy.WithCopyInfo(info), fscopy.AllowXAttrErrors); err != nil {
			return err
		}
	}
	return nil
}
