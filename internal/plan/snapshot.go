package plan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	continuity "github.com/containerd/continuity/fs"
	"github.com/tonistiigi/fsutil/types"
)

// Snapshot lists a part of a build context as it stood at one time. A folder is followed by all that it holds.
type Snapshot struct {
	Files []File

	positions map[string]int
}

// File is an entry of a build context.
type File struct {
	Name string
	Mode fs.FileMode
	// Content is the digest of a regular file, or the target of a symlink.
	Content string
	// Attributes spells out the extended attributes.
	Attributes string
	Stamp      Stamp
	// Err says why the content could not be read.
	Err error
}

// Stamp changes whenever a file is written. A program can keep the size and set ModTime back, but not ChangeTime.
type Stamp struct {
	Size, ModTime, ChangeTime int64
	Inode                     uint64
}

// StampOf takes the result of a stat call.
func StampOf(info fs.FileInfo) Stamp {
	stat := info.Sys().(*syscall.Stat_t)
	changed := continuity.StatCtime(stat)
	return Stamp{Size: info.Size(), ModTime: info.ModTime().UnixNano(), ChangeTime: changed.Nano(), Inode: stat.Ino}
}

// File looks an entry up by its name.
func (s *Snapshot) File(name string) (File, bool) {
	i, ok := s.positions[name]
	if !ok {
		return File{}, false
	}
	return s.Files[i], true
}

// matching lists what is at and beneath the paths, which may have wildcards. Nil stands for everything.
func (s *Snapshot) matching(paths []string) []File {
	if paths == nil {
		return s.Files
	}

	var files []File
	for _, pattern := range paths {
		if i, ok := s.positions[pattern]; ok {
			files = append(files, s.tree(i)...)
		}
		if !hasWildcard(pattern) {
			continue
		}

		for i, file := range s.Files {
			if matched, _ := path.Match(pattern, file.Name); matched {
				files = append(files, s.tree(i)...)
			}
		}
	}
	return files
}

// tree gives the entry at a position, and all beneath it.
func (s *Snapshot) tree(start int) []File {
	prefix := s.Files[start].Name + "/"
	end := start + 1
	for end < len(s.Files) && strings.HasPrefix(s.Files[end].Name, prefix) {
		end++
	}
	return s.Files[start:end]
}

func pathsKey(paths []string) string { return strings.Join(paths, "\x00") }

// Snapshot gives the snapshot that was taken of some paths, or nil.
func (f *Folder) Snapshot(paths []string) *Snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.snapshots[pathsKey(paths)]
}

// snapshotOnce takes a snapshot of the paths unless there is one, so that every plan of a run sees the same files.
func (f *Folder) snapshotOnce(ctx context.Context, paths []string, find OutputFinder) (*Snapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()

	key := pathsKey(paths)
	if s := f.snapshots[key]; s != nil {
		return s, nil
	}

	s, err := f.takeSnapshot(ctx, paths, find)
	if err != nil {
		return nil, err
	}

	if f.snapshots == nil {
		f.snapshots = map[string]*Snapshot{}
	}
	f.snapshots[key] = s
	return s, nil
}

// takeSnapshot lists the paths as they are now. With a finder, it leaves out the output that it comes across.
func (f *Folder) takeSnapshot(ctx context.Context, paths []string, find OutputFinder) (*Snapshot, error) {
	if find != nil {
		f.leaveOutputOut(".", find)
	}

	digests := loadDigests(f.Cache, "context digests "+f.Dir+"\x00"+pathsKey(paths))
	var files []File
	err := f.Walk(ctx, paths, func(name string, entry fs.DirEntry) error {
		if entry.IsDir() && find != nil {
			f.leaveOutputOut(name, find)
		}
		if entry.IsDir() && f.isLeftOut(name) {
			return fs.SkipDir
		}

		file := f.readFile(ctx, name, digests)
		file.Attributes = attributesOf(entry)
		if !errors.Is(file.Err, fs.ErrNotExist) {
			files = append(files, file)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	digests.save()

	s := &Snapshot{positions: make(map[string]int, len(files))}
	s.Files = slices.DeleteFunc(files, func(file File) bool { return f.isLeftOut(file.Name) })
	for i, file := range s.Files {
		s.positions[file.Name] = i
	}
	return s, nil
}

func (f *Folder) readFile(ctx context.Context, name string, digests *digestCache) File {
	hostPath := filepath.Join(f.Dir, name)
	info, err := os.Lstat(hostPath)
	if err != nil {
		return File{Name: name, Err: err}
	}

	file := File{Name: name, Mode: info.Mode()}
	switch info.Mode().Type() {
	case 0: // a regular file
		file.Stamp = StampOf(info)
		file.Content, file.Err = digests.digest(ctx, hostPath, name, file.Stamp)
	case fs.ModeSymlink:
		file.Content, file.Err = os.Readlink(hostPath)
	}
	return file
}

func attributesOf(entry fs.DirEntry) string {
	info, err := entry.Info()
	if err != nil {
		return ""
	}

	stat, ok := info.Sys().(*types.Stat)
	if !ok || len(stat.Xattrs) == 0 {
		return ""
	}
	return fmt.Sprint(stat.Xattrs) // a map is printed in the order of its keys
}
