package helper

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// serveListing reads selections from standard input, and writes an Outcome with their files to standard output.
func serveListing() error {
	var selections []Selection
	if err := json.NewDecoder(os.Stdin).Decode(&selections); err != nil {
		return err
	}

	files, err := ListFiles("/", selections)
	o := Outcome{Files: files}
	if err != nil {
		o = Outcome{Error: err.Error()}
	}
	return json.NewEncoder(os.Stdout).Encode(o)
}

// ListFiles gives the selected files of the file system at root, and every folder and symlink on the way to them.
// Folders come before what they hold.
func ListFiles(root string, selections []Selection) ([]Entry, error) {
	l := lister{root: root, entries: map[string]*Entry{}, patterns: map[string]*regexp.Regexp{}}
	for _, s := range selections {
		for _, part := range s.Parts {
			pattern, err := regexp.Compile(part.Pattern)
			if err != nil {
				return nil, err
			}
			l.patterns[part.Pattern] = pattern
		}
		l.descend(l.record("/"), s.Parts, s)
	}

	var files []Entry
	for _, name := range slices.Sorted(maps.Keys(l.entries)) {
		files = append(files, *l.entries[name])
	}
	return files, l.err
}

// lister collects entries. It keeps its first error, since a check on a part of the files would prove nothing.
type lister struct {
	root     string
	entries  map[string]*Entry
	patterns map[string]*regexp.Regexp
	content  int64
	err      error
}

// failed reports whether there was an error. A file that is gone is none to keep, since the container is running.
func (l *lister) failed(err error) bool {
	gone := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ESRCH)
	if l.err == nil && !gone {
		l.err = err
	}
	return err != nil
}

func (e *Entry) is(kind uint32) bool { return e != nil && e.Mode&syscall.S_IFMT == kind }

// descend matches the parts that are left beneath an entry.
func (l *lister) descend(at *Entry, parts []Part, s Selection) {
	if at == nil || l.err != nil {
		return
	}
	if len(parts) == 0 {
		l.take(at, s)
		return
	}

	dir := l.follow(at)
	if !dir.is(syscall.S_IFDIR) {
		return
	}
	part, rest := parts[0], parts[1:]
	switch {
	case part.Name == "**":
		l.walk(dir, func(e *Entry) {
			if len(rest) == 0 || e.is(syscall.S_IFDIR) {
				l.descend(e, rest, s)
			}
		})
	case part.Pattern == "":
		l.descend(l.record(path.Join(dir.Path, part.Name)), rest, s)
	default:
		for _, name := range l.names(dir) {
			if name == part.Name || l.patterns[part.Pattern].MatchString(name) {
				l.descend(l.record(path.Join(dir.Path, name)), rest, s)
			}
		}
	}
}

// take collects what the selection wants of a match.
func (l *lister) take(match *Entry, s Selection) {
	if s.Beneath {
		l.walk(match, func(e *Entry) { l.follow(e) })
	}
	if s.Content {
		l.read(l.follow(match))
	}
}

// walk visits an entry and all that is beneath it. It enters the kernel's own folders only if it starts in them.
func (l *lister) walk(e *Entry, visit func(*Entry)) {
	if e == nil || l.err != nil {
		return
	}
	visit(e)

	for _, name := range l.names(e) {
		child := l.record(path.Join(e.Path, name))
		if e.Path != "/" || name != "proc" && name != "sys" {
			l.walk(child, visit)
		}
	}
}

func (l *lister) names(dir *Entry) []string {
	if !dir.is(syscall.S_IFDIR) {
		return nil
	}
	entries, err := os.ReadDir(path.Join(l.root, dir.Path))
	if l.failed(err) {
		return nil
	}

	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// follow gives what an entry leads to, or nil, and records each step of the way.
func (l *lister) follow(e *Entry) *Entry {
	const maxLinks = 40 // as in Linux

	var todo []string
	for links := 0; e != nil && links <= maxLinks; {
		switch {
		case e.is(syscall.S_IFLNK):
			links++
			todo = append(strings.Split(e.Link, "/"), todo...)
			start := path.Dir(e.Path)
			if path.IsAbs(e.Link) {
				start = "/"
			}
			e = l.record(start)
		case len(todo) == 0:
			return e
		default:
			e = l.record(path.Join(e.Path, todo[0]))
			todo = todo[1:]
		}
	}
	return nil
}

// record gives the entry at a path that leads through no symlink, or nil if there is none.
func (l *lister) record(name string) *Entry {
	if e := l.entries[name]; e != nil {
		return e
	}

	onDisk := path.Join(l.root, name)
	info, err := os.Lstat(onDisk)
	if l.failed(err) {
		return nil
	}
	stat := info.Sys().(*syscall.Stat_t)
	e := &Entry{Path: name, Mode: stat.Mode, UID: stat.Uid, GID: stat.Gid}

	switch {
	case e.is(syscall.S_IFLNK):
		e.Link, err = os.Readlink(onDisk)
		if l.failed(err) {
			return nil
		}
	case e.is(syscall.S_IFREG):
		e.Size = stat.Size
		if stat.Nlink > 1 {
			e.Inode = fmt.Sprint(stat.Dev, ":", stat.Ino)
		}
		var attribute [32]byte
		if n, err := syscall.Getxattr(onDisk, "security.capability", attribute[:]); err == nil {
			e.Capability = slices.Clone(attribute[:n])
		}
	}

	l.entries[name] = e
	return e
}

func (l *lister) read(e *Entry) {
	if !e.is(syscall.S_IFREG) || e.Content != nil {
		return
	}

	f, err := os.Open(path.Join(l.root, e.Path))
	if l.failed(err) {
		delete(l.entries, e.Path)
		return
	}
	defer f.Close()

	content, err := io.ReadAll(io.LimitReader(f, ListingCap-l.content+1))
	if l.failed(err) {
		delete(l.entries, e.Path)
		return
	}
	l.content += int64(len(content))
	if l.content > ListingCap {
		l.failed(fmt.Errorf("with %s, the files hold more than the limit of %d MiB for a step; name fewer, or use `run`", e.Path, ListingCap>>20))
	}

	// The size of a file in /proc is not that of its content.
	e.Content = content
	e.Size = int64(len(content))
}
