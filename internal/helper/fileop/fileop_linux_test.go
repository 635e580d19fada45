package fileop

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/moby/buildkit/solver/pb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	fscopy "github.com/tonistiigi/fsutil/copy"
	"github.com/ulikunitz/xz"

	"github.com/layerproof/layerproof/internal/helper/account"
)

// tree has the content of regular files, by name.
type tree map[string]string

func (files tree) write(t *testing.T) string {
	t.Helper()

	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func readTree(t *testing.T, dir string) tree {
	t.Helper()

	files := tree{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	})
	require.NoError(t, err)
	return files
}

func apply(t *testing.T, source, target string, actions ...*pb.FileAction) error {
	return Apply(t.Context(), &pb.FileOp{Actions: actions}, target, func(int) string { return source })
}

// copyAction fills in what the Dockerfile frontend sets for every COPY.
func copyAction(a *pb.FileActionCopy) *pb.FileAction {
	a.AllowWildcard = true
	a.DirCopyContents = true
	a.FollowSymlink = true
	a.Timestamp = unset
	if a.Mode == 0 {
		a.Mode = unset
	}
	return &pb.FileAction{Action: &pb.FileAction_Copy{Copy: a}}
}

func TestCopy(t *testing.T) {
	source := tree{"a.txt": "a", "b.md": "b", "src/c.txt": "c", "src/d.md": "d"}.write(t)

	for _, test := range []struct {
		name string
		copy *pb.FileActionCopy
		want tree
	}{
		{"to a new name", &pb.FileActionCopy{Src: "a.txt", Dest: "/app"}, tree{"app": "a"}},
		{"into a folder", &pb.FileActionCopy{Src: "a.txt", Dest: "/app/"}, tree{"app/a.txt": "a"}},
		{"a folder's content", &pb.FileActionCopy{Src: "src", Dest: "/app"}, tree{"app/c.txt": "c", "app/d.md": "d"}},
		{"a wildcard", &pb.FileActionCopy{Src: "*.md", Dest: "/"}, tree{"b.md": "b"}},
		{"a wildcard without a match", &pb.FileActionCopy{Src: "*.go", Dest: "/"}, tree{}},
		{"--exclude", &pb.FileActionCopy{Src: "src", Dest: "/", ExcludePatterns: []string{"*.md"}}, tree{"c.txt": "c"}},
		{"--parents", &pb.FileActionCopy{Src: "/", Dest: "/", IncludePatterns: []string{"src/c.txt"}}, tree{"src/c.txt": "c"}},
		{"paths that climb", &pb.FileActionCopy{Src: "../../a.txt", Dest: "../../app"}, tree{"app": "a"}},
		{"ADD of no archive", &pb.FileActionCopy{Src: "a.txt", Dest: "/", AttemptUnpackDockerCompatibility: true}, tree{"a.txt": "a"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			target := t.TempDir()
			require.NoError(t, apply(t, source, target, copyAction(test.copy)))
			assert.Equal(t, test.want, readTree(t, target))
		})
	}
}

func TestCopySetsTheMode(t *testing.T) {
	source := tree{"tool": ""}.write(t)
	require.NoError(t, os.Chmod(filepath.Join(source, "tool"), 0o640))

	for want, a := range map[fs.FileMode]*pb.FileActionCopy{
		0o640: {Src: "tool", Dest: "/"},
		0o755: {Src: "tool", Dest: "/", Mode: 0o755},
		0o740: {Src: "tool", Dest: "/", ModeStr: "u+x"},
	} {
		target := t.TempDir()
		require.NoError(t, apply(t, source, target, copyAction(a)))

		info, err := os.Stat(filepath.Join(target, "tool"))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode())
	}
}

func TestAMissingSourceIsNamedAsInTheDockerfile(t *testing.T) {
	source := t.TempDir()

	for _, a := range []*pb.FileActionCopy{
		{Src: "missing", Dest: "/"},
		{Src: "/", Dest: "/", RequiredPaths: []string{"/missing"}},
	} {
		err := apply(t, source, t.TempDir(), copyAction(a))
		require.ErrorContains(t, err, " /missing: no such file")
		assert.NotContains(t, err.Error(), source)
	}
}

func TestAnAbsoluteSymlinkLeadsIntoTheTarget(t *testing.T) {
	target := t.TempDir()
	elsewhere := t.TempDir()
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(target, "link")))

	err := apply(t, t.TempDir(), target,
		&pb.FileAction{Action: &pb.FileAction_Mkdir{Mkdir: &pb.FileActionMkDir{Path: "/link/app", Mode: 0o755, Timestamp: unset}}},
		&pb.FileAction{Action: &pb.FileAction_Mkfile{Mkfile: &pb.FileActionMkFile{Path: "/link/app/file", Mode: 0o644, Data: []byte("text")}}},
	)
	require.NoError(t, err)
	assert.Equal(t, tree{"app/file": "text"}, readTree(t, filepath.Join(target, elsewhere)))
	assert.Empty(t, readTree(t, elsewhere))
}

func TestMergeReplacesWhatIsInItsWay(t *testing.T) {
	target := tree{"kept": "old", "file": "old", "was-file": "old", "was-folder/a": "old", "folder/a": "old"}.write(t)
	layer := tree{"file": "new", "was-file/a": "new", "was-folder": "new", "folder/b": "new"}.write(t)

	require.NoError(t, Merge(t.Context(), layer, target))
	want := tree{"kept": "old", "file": "new", "was-file/a": "new", "was-folder": "new", "folder/a": "old", "folder/b": "new"}
	assert.Equal(t, want, readTree(t, target))
}

func TestOwnerOf(t *testing.T) {
	accounts := account.Parse("app:x:1000:100::/:\n", "staff:x:50:\n")
	id := func(id uint32) *pb.UserOpt { return &pb.UserOpt{User: &pb.UserOpt_ByID{ByID: id}} }
	name := func(name string) *pb.UserOpt {
		return &pb.UserOpt{User: &pb.UserOpt_ByName{ByName: &pb.NamedUserOpt{Name: name}}}
	}

	for _, test := range []struct {
		flag string
		opt  *pb.ChownOpt
		want *fscopy.User
	}{
		{"", nil, nil},
		{"7", &pb.ChownOpt{User: id(7)}, &fscopy.User{UID: 7, GID: 7}},
		{"7:8", &pb.ChownOpt{User: id(7), Group: id(8)}, &fscopy.User{UID: 7, GID: 8}},
		{"app", &pb.ChownOpt{User: name("app")}, &fscopy.User{UID: 1000, GID: 100}},
		{"app:staff", &pb.ChownOpt{User: name("app"), Group: name("staff")}, &fscopy.User{UID: 1000, GID: 50}},
		{"ghost", &pb.ChownOpt{User: name("ghost")}, &fscopy.User{}},
	} {
		owner, err := ownerOf(test.opt, accounts)
		require.NoError(t, err)
		assert.Equal(t, test.want, owner, "--chown=%s", test.flag)
	}

	linked := name("app")
	linked.GetByName().Input = int64(pb.Empty)
	_, err := ownerOf(&pb.ChownOpt{User: linked}, accounts)
	assert.ErrorContains(t, err, `the owner "app" cannot be looked up`)
}

func TestAnArchiveIsKnownByItsContent(t *testing.T) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	require.NoError(t, w.WriteHeader(&tar.Header{Name: "file"}))
	require.NoError(t, w.Close())

	gzipped := func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }
	xzipped := func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) }
	compress := func(open func(io.Writer) (io.WriteCloser, error), content string) string {
		var compressed bytes.Buffer
		w, err := open(&compressed)
		require.NoError(t, err)
		_, err = io.WriteString(w, content)
		require.NoError(t, err)
		require.NoError(t, w.Close())
		return compressed.String()
	}

	dir := tree{
		"tar":       archive.String(),
		"gzip":      compress(gzipped, archive.String()),
		"xz":        compress(xzipped, archive.String()),
		"text.tar":  "text",
		"text.tgz":  compress(gzipped, "text"),
		"empty.tar": "",
	}.write(t)

	for name, want := range map[string]bool{"tar": true, "gzip": true, "xz": true, "text.tar": false, "text.tgz": false, "empty.tar": false} {
		assert.Equal(t, want, isArchive(filepath.Join(dir, name)), name)
	}
}
