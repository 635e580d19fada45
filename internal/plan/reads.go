package plan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/patternmatcher"

	"github.com/layerproof/layerproof/internal/problem"
)

// contextRead is what one copy or one RUN reads of a build context.
type contextRead struct {
	node   *Node
	folder *Folder
	files  []File
	// keepsModes is false for a copy whose --chmod replaces the files' permissions.
	keepsModes bool
}

// ReadContexts takes a snapshot of what the steps read, less the output that find names. It must be called before the
// plan is used from several goroutines. A file that cannot be read is an error here: BuildKit would ship it empty.
func (p *Plan) ReadContexts(ctx context.Context, find OutputFinder) error {
	snapshots, err := p.snapshots(func(f *Folder, paths []string) (*Snapshot, error) { return f.snapshotOnce(ctx, paths, find) })
	if err != nil {
		return err
	}
	if err := p.checkSources(); err != nil {
		return err
	}

	_, err = p.readsIn(snapshots)
	return err
}

// HostFiles lists, by absolute path, the files of the host that some step reads. Folders are not among them.
func (p *Plan) HostFiles(ctx context.Context) ([]string, error) {
	reads, err := p.reads(ctx)
	if err != nil {
		return nil, err
	}

	var paths []string
	for _, r := range reads {
		for _, file := range r.files {
			if !file.Mode.IsDir() {
				paths = append(paths, filepath.Join(r.folder.Dir, file.Name))
			}
		}
	}

	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// Readers lists the nodes that read a file of the host, given by its path without symlinks.
func (p *Plan) Readers(ctx context.Context, hostPath string) ([]*Node, error) {
	reads, err := p.reads(ctx)
	if err != nil {
		return nil, err
	}

	var readers []*Node
	for _, r := range reads {
		name, err := filepath.Rel(r.folder.Dir, hostPath)
		if err == nil && slices.ContainsFunc(r.files, func(file File) bool { return file.Name == name }) {
			readers = append(readers, r.node)
		}
	}
	return slices.Compact(readers), nil
}

// ChangedFiles names the files that the steps read and that were written, added or removed since the snapshot. Nobody
// knows which of their versions a build in between has used.
func (p *Plan) ChangedFiles(ctx context.Context) ([]string, error) {
	before, err := p.firstSnapshots(ctx)
	if err != nil {
		return nil, err
	}
	now, err := p.snapshots(func(f *Folder, paths []string) (*Snapshot, error) { return f.takeSnapshot(ctx, paths, nil) })
	if err != nil {
		return nil, err
	}
	if maps.EqualFunc(before, now, func(a, b *Snapshot) bool { return slices.Equal(a.Files, b.Files) }) {
		return nil, nil
	}

	writtenOrRemoved, err := p.differingFiles(before, now)
	if err != nil {
		return nil, err
	}
	writtenOrAdded, err := p.differingFiles(now, before)
	if err != nil {
		return nil, err
	}

	changed := slices.Concat(writtenOrRemoved, writtenOrAdded)
	slices.Sort(changed)
	return slices.Compact(changed), nil
}

// differingFiles names the files that the steps read of some snapshots, and that the others lack or have otherwise.
func (p *Plan) differingFiles(snapshots, others map[*Folder]*Snapshot) ([]string, error) {
	reads, err := p.readsIn(snapshots)
	if err != nil {
		return nil, err
	}

	var names []string
	for _, r := range reads {
		for _, file := range r.files {
			if other, _ := others[r.folder].File(file.Name); other != file {
				names = append(names, p.describe(r.folder, file.Name))
			}
		}
	}
	return names, nil
}

func (p *Plan) reads(ctx context.Context) ([]contextRead, error) {
	snapshots, err := p.firstSnapshots(ctx)
	if err != nil {
		return nil, err
	}
	return p.readsIn(snapshots)
}

func (p *Plan) firstSnapshots(ctx context.Context) (map[*Folder]*Snapshot, error) {
	return p.snapshots(func(f *Folder, paths []string) (*Snapshot, error) { return f.snapshotOnce(ctx, paths, nil) })
}

func (p *Plan) snapshots(take func(f *Folder, paths []string) (*Snapshot, error)) (map[*Folder]*Snapshot, error) {
	snapshots := map[*Folder]*Snapshot{}
	for _, folder := range p.Folders() {
		if err := folder.Fetch(p.Reads(folder)); err != nil {
			return nil, err
		}

		s, err := take(folder, p.Reads(folder))
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			name := strings.TrimPrefix(failure.Path, folder.Dir+"/")
			return nil, p.unreadable(0, folder, name, failure)
		}
		if err != nil {
			return nil, fmt.Errorf("read the build context: %w", err)
		}
		snapshots[folder] = s
	}
	return snapshots, nil
}

func (p *Plan) unreadable(line int, folder *Folder, name string, cause error) error {
	return problem.At(p.File, line, "the build context's %s cannot be read: %v; make it readable, or add it to .dockerignore",
		p.describe(folder, name), problem.Cause(cause))
}

// readsIn lists what each step reads of the snapshots.
func (p *Plan) readsIn(snapshots map[*Folder]*Snapshot) ([]contextRead, error) {
	var reads []contextRead
	for _, n := range p.Nodes() {
		for i, in := range n.Inputs {
			if in.Folder == nil {
				continue
			}

			more, err := n.readsOf(i, snapshots[in.Folder])
			if err != nil {
				return nil, err
			}
			reads = append(reads, more...)
		}
	}

	var problems problem.List
	for _, r := range reads {
		for _, file := range r.files {
			if file.Err != nil {
				problems.Add(p.unreadable(r.node.Line(), r.folder, file.Name, file.Err))
			}
		}
	}
	return reads, problems.Err()
}

func (n *Node) readsOf(input int, s *Snapshot) ([]contextRead, error) {
	folder := n.Inputs[input].Folder
	if n.Op.GetExec() != nil {
		files, err := folder.copied(s, n.Reads(input), &pb.FileActionCopy{})
		return []contextRead{{node: n, folder: folder, files: files, keepsModes: true}}, err
	}

	var reads []contextRead
	for _, c := range n.Copies(input) {
		files, err := folder.copied(s, relative(sources(c.Src, c.IncludePatterns)), c)
		if err != nil {
			return nil, err
		}
		reads = append(reads, contextRead{node: n, folder: folder, files: files, keepsModes: c.Mode == -1 && c.ModeStr == ""})
	}
	return reads, nil
}

// copied lists the files that a copy takes of some paths, with the folders that they are in.
func (f *Folder) copied(s *Snapshot, paths []string, c *pb.FileActionCopy) ([]File, error) {
	paths, err := f.Follow(paths)
	if err != nil {
		return nil, err
	}
	files, err := filterCopy(s.matching(paths), c)
	if err != nil {
		return nil, err
	}

	folders := map[string]bool{".": true}
	for _, file := range slices.Clip(files) {
		if file.Mode.IsDir() {
			folders[file.Name] = true
		}

		for dir := path.Dir(file.Name); !folders[dir]; dir = path.Dir(dir) {
			folders[dir] = true
			if parent, ok := s.File(dir); ok {
				files = append(files, parent)
			}
		}
	}

	// The folders on the way to a source are not copied, and neither is the mode of a source folder.
	src := strings.Trim(c.Src, "/") + "/"
	return slices.DeleteFunc(files, func(file File) bool {
		return file.Mode.IsDir() && len(c.IncludePatterns) == 0 && strings.HasPrefix(src, file.Name+"/")
	}), nil
}

// filterCopy gives a new list of the files that pass a copy's --exclude and --parents, whose patterns start at its source.
func filterCopy(files []File, c *pb.FileActionCopy) ([]File, error) {
	if len(c.IncludePatterns)+len(c.ExcludePatterns) == 0 {
		return slices.Clone(files), nil
	}

	include, err := patternmatcher.New(c.IncludePatterns)
	if err != nil {
		return nil, err
	}
	exclude, err := patternmatcher.New(c.ExcludePatterns)
	if err != nil {
		return nil, err
	}

	src := strings.Trim(c.Src, "/")
	return slices.DeleteFunc(slices.Clone(files), func(file File) bool {
		inner, within := strings.CutPrefix(file.Name, src+"/")
		if !within && src != "" {
			return false
		}

		// A pattern that cannot be matched keeps the file, which errs towards building again.
		included, err := include.MatchesOrParentMatches(inner)
		if err == nil && !included && len(c.IncludePatterns) > 0 {
			return true
		}
		excluded, _ := exclude.MatchesOrParentMatches(inner)
		return excluded
	}), nil
}
