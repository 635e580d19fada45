package buildkit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"github.com/tonistiigi/fsutil"

	"github.com/layerproof/layerproof/internal/plan"
)

// folderSource gives the source that has the daemon fetch some paths of a folder. Nil stands for all of it.
func (g *graph) folderSource(folder *plan.Folder, reads []string) (*pb.Op, error) {
	attrs := map[string]string{pb.AttrLocalUniqueID: g.engine.id}
	for key, patterns := range map[string][]string{pb.AttrExcludePatterns: folder.Excludes, pb.AttrFollowPaths: reads} {
		if len(patterns) == 0 {
			continue
		}

		text, err := json.Marshal(patterns)
		if err != nil {
			return nil, err
		}
		attrs[key] = string(text)
	}

	files, err := fsutil.NewFS(folder.Dir)
	if err != nil {
		return nil, err
	}

	// Each selection of a folder's files is a source of its own.
	selection := path.Join(slices.Concat([]string{folder.Dir}, folder.Excludes, reads)...)
	name := "folder-" + digest.FromString(selection).Encoded()[:16]

	if snapshot := folder.Snapshot(reads); snapshot == nil {
		// Nothing vouches for the daemon's copy, so every file is sent.
		attrs[pb.AttrLocalDiffer] = pb.AttrLocalDifferNone
	} else {
		sent := &sentFolder{files: files, dir: folder.Dir, snapshot: snapshot, cache: g.engine.store, key: "sent " + name}
		if err := sent.chooseCopy(g.engine.id); err != nil {
			return nil, err
		}
		attrs[pb.AttrSharedKeyHint] = sent.copyName
		files = sent
	}

	g.folders[name] = files
	return &pb.Op{Op: &pb.Op_Source{Source: &pb.SourceOp{Identifier: "local://" + name, Attrs: attrs}}}, nil
}

// sentFolder is a build context as the daemon fetches it.
//
// The daemon keeps a copy of each context, and fetches only the files whose size or time differs from that copy's. So
// it misses an edit that keeps both. We record the content that each name, size and time has stood for in a copy, and
// have the daemon start a new copy as soon as one would stand for another.
type sentFolder struct {
	files    fsutil.FS
	dir      string
	snapshot *plan.Snapshot
	cache    plan.Cache
	key      string

	copyName string
	retiring sync.Once
}

// daemonCopy is the record of a copy. One without contents is retired.
type daemonCopy struct {
	Name string
	// Contents maps a hash of a file's name, size and time to a hash of its content. It has every version that was sent,
	// not just the last, since builds at once leave the daemon several copies.
	Contents map[uint64]uint64
}

// chooseCopy names a copy that the daemon can safely bring up to date. Builds that have the same seed choose alike.
func (s *sentFolder) chooseCopy(seed string) error {
	var record daemonCopy
	if !s.cache.Load(s.key, &record) {
		record = daemonCopy{}
	}

	known := len(record.Contents)
	overgrown := known > 2*len(s.snapshot.Files)+10_000
	if known == 0 || overgrown || !record.add(s.snapshot) {
		record = daemonCopy{Name: digest.FromString(seed + record.Name).Encoded()[:16], Contents: map[uint64]uint64{}}
		record.add(s.snapshot)
		known = 0
	}

	s.copyName = record.Name
	if len(record.Contents) == known {
		return nil
	}
	return s.cache.Save(s.key, record)
}

// add reports false if the daemon would take one of the files for another that it has.
func (c daemonCopy) add(snapshot *plan.Snapshot) bool {
	for _, file := range snapshot.Files {
		if !file.Mode.IsRegular() {
			continue
		}

		looks := shortHash(fmt.Sprintf("%d %d %s", file.Stamp.Size, file.Stamp.ModTime, file.Name))
		content := shortHash(file.Content + file.Attributes)
		if earlier, sent := c.Contents[looks]; sent && earlier != content {
			return false
		}
		c.Contents[looks] = content
	}
	return true
}

func shortHash(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}

// retire keeps later builds from using the copy, which is getting something that is not on record.
func (s *sentFolder) retire() (err error) {
	s.retiring.Do(func() { err = s.cache.Save(s.key, daemonCopy{Name: s.copyName}) })
	return err
}

// Walk implements fsutil.FS.
func (s *sentFolder) Walk(ctx context.Context, target string, visit fs.WalkDirFunc) error {
	return s.files.Walk(ctx, target, visit)
}

// Open implements fsutil.FS. Its caller sends an empty file when Open fails, so a failure is kept for Read to give.
func (s *sentFolder) Open(name string) (io.ReadCloser, error) {
	listed, isListed := s.snapshot.File(name)
	if isListed && (listed.Err != nil || !listed.Mode.IsRegular()) {
		return s.files.Open(name) // a socket, or a file that no step reads
	}

	file, err := os.Open(filepath.Join(s.dir, name))
	if err != nil {
		return failedFile{fmt.Errorf("the build context changed during the build: %w; run again", err)}, nil
	}
	return &sentFile{file: file, folder: s, listed: listed, sum: digest.SHA256.Digester()}, nil
}

// sentFile retires the daemon's copy if what it gave is not what the snapshot lists.
type sentFile struct {
	file   *os.File
	folder *sentFolder
	listed plan.File
	sum    digest.Digester
}

func (f *sentFile) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	f.sum.Hash().Write(p[:n])

	if errors.Is(err, io.EOF) && !f.isAsListed() {
		return n, cmp.Or(f.folder.retire(), err)
	}
	return n, err
}

func (f *sentFile) isAsListed() bool {
	info, err := f.file.Stat()
	return err == nil && plan.StampOf(info) == f.listed.Stamp && f.sum.Digest().String() == f.listed.Content
}

func (f *sentFile) Close() error { return f.file.Close() }

// failedFile gives its error on every Read.
type failedFile struct{ err error }

func (f failedFile) Read([]byte) (int, error) { return 0, f.err }
func (failedFile) Close() error               { return nil }
