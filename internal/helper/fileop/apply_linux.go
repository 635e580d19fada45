package fileop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	continuity "github.com/containerd/continuity/fs"
	"github.com/moby/buildkit/solver/pb"
	fscopy "github.com/tonistiigi/fsutil/copy"

	"github.com/layerproof/layerproof/internal/helper/account"
)

// unset is what an action has for a mode or a time that the Dockerfile does not give.
const unset = -1

// Apply carries out an operation's actions on target, in order. Input gives the folder of the input with an index.
// It expects a umask of 0.
func Apply(ctx context.Context, op *pb.FileOp, target string, input func(int) string) error {
	// Owners are looked up in the file system as it was before the step.
	accounts := account.Parse(readInRoot(target, "/etc/passwd"), readInRoot(target, "/etc/group"))

	for _, action := range op.Actions {
		source := input(int(action.SecondaryInput))
		if err := applyAction(ctx, action, source, target, accounts); err != nil {
			// The mounts' paths mean nothing to the user.
			return errors.New(strings.NewReplacer(target, "", source, "").Replace(err.Error()))
		}
	}
	return nil
}

func applyAction(ctx context.Context, action *pb.FileAction, source, target string, accounts account.DB) error {
	switch a := action.Action.(type) {
	case *pb.FileAction_Copy:
		return copyFrom(ctx, source, target, a.Copy, accounts)
	case *pb.FileAction_Mkdir:
		return mkdir(target, a.Mkdir, accounts)
	case *pb.FileAction_Mkfile:
		return mkfile(target, a.Mkfile)
	case *pb.FileAction_Rm:
		// No instruction removes anything. This action only changes the step's cache key, and its path does not exist.
		return nil
	default:
		return fmt.Errorf("unknown file action %T", a)
	}
}

// Merge lays a folder over target as an unpacker would lay a layer: it replaces whatever is in its way.
func Merge(ctx context.Context, layer, target string) error {
	info := fscopy.CopyInfo{CopyDirContents: true, AlwaysReplaceExistingDestPaths: true}
	return fscopy.Copy(ctx, layer, "/", target, "/", fscopy.WithCopyInfo(info), fscopy.AllowXAttrErrors)
}

// readInRoot reads a file, with its symlinks resolved as if root were "/".
func readInRoot(root, name string) string {
	name, err := continuity.RootPath(root, name)
	if err != nil {
		return ""
	}

	data, _ := os.ReadFile(name) // an image need not have it
	return string(data)
}

// ownerOf reads --chown, and gives nil without one. It follows BuildKit, which takes a name that it cannot find for
// root, and a lone number for the group too.
func ownerOf(opt *pb.ChownOpt, accounts account.DB) (*fscopy.User, error) {
	if opt == nil {
		return nil, nil
	}

	userName, groupName := opt.User.GetByName(), opt.Group.GetByName()
	for _, name := range []*pb.NamedUserOpt{userName, groupName} {
		if name != nil && name.Input < 0 {
			return nil, fmt.Errorf("the owner %q cannot be looked up, since --link and scratch start from no files; give a number", name.Name)
		}
	}

	owner := &fscopy.User{UID: int(opt.User.GetByID()), GID: int(opt.User.GetByID())}
	if userName != nil {
		user, _ := accounts.User(userName.Name)
		owner = &fscopy.User{UID: int(user.UID), GID: int(user.GID)}
	}

	switch {
	case groupName != nil:
		if group, ok := accounts.Group(groupName.Name); ok {
			owner.GID = int(group.GID)
		}
	case opt.Group != nil:
		owner.GID = int(opt.Group.GetByID())
	}
	return owner, nil
}

// chownTo gives each file the owner. With nil, a file keeps its own.
func chownTo(owner *fscopy.User) fscopy.Chowner {
	return func(old *fscopy.User) (*fscopy.User, error) { return cmp.Or(owner, old), nil }
}

func timestamp(nanoseconds int64) *time.Time {
	if nanoseconds == unset {
		return nil
	}
	return new(time.Unix(0, nanoseconds))
}

func mkdir(target string, a *pb.FileActionMkDir, accounts account.DB) error {
	owner, err := ownerOf(a.Owner, accounts)
	if err != nil {
		return err
	}
	dir, err := continuity.RootPath(target, a.Path)
	if err != nil {
		return err
	}

	_, err = fscopy.MkdirAll(dir, fs.FileMode(a.Mode).Perm(), chownTo(owner), timestamp(a.Timestamp))
	return err
}

func mkfile(target string, a *pb.FileActionMkFile) error {
	name, err := continuity.RootPath(target, a.Path)
	if err != nil {
		return err
	}
	return os.WriteFile(name, a.Data, fs.FileMode(a.Mode).Perm())
}
