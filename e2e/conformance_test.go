package e2e_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/report"
)

var countDockerBuild = flag.Bool("docker-build", false, "count the cases that Dagger's own dockerBuild gets right; its engine must share this machine's loopback")

type conformanceCase struct {
	name, target string
	args         []string
}

func gzipOf(data []byte) []byte {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		panic(err)
	}
	return buf.Bytes()
}

func writeContext(p *project) {
	for _, name := range []string{
		"a.txt", "b.txt", "with space.txt", "ünï.txt", "script.sh", "dir/top.txt", "dir/.hidden", "dir/readme.md", "dir/sub/nested.txt", "dir/sub/notes.md",
		"modes/private", "modes/shared", "modes/setuid", "modes/setgid/file", "links/plain", "ignored.log", "kept.log",
	} {
		p.put("context/"+name, "the content of "+name+"\n")
	}
	p.put("context/.dockerignore", "*.log\n!kept.log\n")
	p.put("named/note.txt", "named\n")
	require.NoError(p.t, os.Mkdir(p.path("context/empty"), 0o755))
	for name, mode := range map[string]fs.FileMode{
		"script.sh": 0o755, "modes/private": 0o600, "modes/shared": 0o664, "modes/setuid": 0o755 | fs.ModeSetuid, "modes/setgid": 0o770 | fs.ModeSetgid,
	} {
		require.NoError(p.t, os.Chmod(p.path("context/"+name), mode))
	}
	for name, target := range map[string]string{"to-file": "../a.txt", "to-folder": "../dir", "absolute": "/etc/passwd", "dangling": "nowhere"} {
		require.NoError(p.t, os.Symlink(target, p.path("context/links/"+name)))
	}
	owned := regular("top/owned", "owned\n", 0o640)
	owned.Uid, owned.Gid = 5, 6
	plain := tarOf(folder("top", 0o750), owned, symlink("top/link", "owned"), regular("implied/parent", "x", 0o4755),
		entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: "top/hard", Linkname: "top/owned", Mode: 0o640, Uid: 5, Gid: 6}})
	capable, noted := regular("capable", "x", 0o755), regular("noted", "y", 0o644)
	capable.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": "\x01\x00\x00\x02\x00\x20" + strings.Repeat("\x00", 14)}
	noted.PAXRecords = map[string]string{"SCHILY.xattr.user.note": "kept"}
	for name, data := range map[string][]byte{"plain.tar": plain, "plain.tar.gz": gzipOf(plain), "text.gz": gzipOf([]byte("no archive")), "xattrs.tar": tarOf(capable, noted)} {
		p.put("context/archives/"+name, string(data))
	}
	p.must("xz", "--keep", "context/archives/plain.tar")
	world.serve("/files/hello.txt", []byte("hello\n"))
	world.serve("/files/plain.tar", plain)
}

// hugeDockerfile has the shape of the largest that users have: 31 stages, 390 checked downloads, some 650 instructions
// and over 200 kB.
func hugeDockerfile() string {
	var out strings.Builder
	for stage := range 30 {
		fmt.Fprintf(&out, "FROM BUSYBOX AS part%d\nARG VERSION=1.%d\nENV PART=%d\nLABEL part=%d\n", stage, stage, stage, stage)
		for i := range 13 {
			content := fmt.Sprintf("package %d of part %d\n", i, stage)
			name := fmt.Sprintf("/files/packages/part-%d/package-%d.bin", stage, i)
			world.serve(name, []byte(content))
			fmt.Fprintf(&out, "# %s\nADD --checksum=sha256:%x http://WORLD%s /parts/%d/\n", strings.Repeat("A reason for this download. ", 14), sha256.Sum256([]byte(content)), name, stage)
		}
		fmt.Fprintf(&out, "WORKDIR /parts/%d\nRUN cat *.bin | md5sum > sum && echo $VERSION >> sum\nUSER app\nEXPOSE %d\n", stage, 8000+stage)
	}
	out.WriteString("FROM BUSYBOX\n")
	for stage := range 30 {
		fmt.Fprintf(&out, "COPY --from=part%d /parts /parts\n", stage)
	}
	return out.String()
}

var caseOption = regexp.MustCompile(`(?m)^# case: (target|arg)=(.*)$`)

func conformanceProject(t *testing.T) (*project, []conformanceCase) {
	p := newProject(t, "")
	p.env = []string{"TOKEN=a value that stays secret"}
	writeContext(p)
	files := txtar.Parse([]byte(read(t, "testdata/conformance.txtar"))).Files
	files = append(files,
		txtar.File{Name: "crlf-and-bom", Data: []byte("\ufeffFROM BUSYBOX\r\nRUN echo one \\\r\n  two > /joined\r\nENV A=b\r\n")},
		txtar.File{Name: "latin-1", Data: []byte("FROM BUSYBOX\n# caf\xe9\nCOPY <<EOF /note\ncaf\xe9\nEOF\nRUN <<EOF\n#!/bin/sh\necho caf\xe9 > /echoed\nEOF\n")},
		txtar.File{Name: "huge", Data: []byte(hugeDockerfile())})
	var cases []conformanceCase
	projectFile := "version: 1\nreplace: {named: ./named}\nimages:\n"
	for _, f := range files {
		if p.put("cases/"+f.Name, p.words.Replace(string(f.Data))); strings.Contains(f.Name, ".") {
			continue
		}
		c := conformanceCase{name: f.Name}
		projectFile += fmt.Sprintf("  case-%s:\n    dockerfile: cases/%s\n    context: context\n", c.name, c.name)
		for _, m := range caseOption.FindAllStringSubmatch(string(f.Data), -1) {
			if key, value, _ := strings.Cut(m[2], "="); m[1] == "arg" {
				c.args, projectFile = append(c.args, m[2]), projectFile+fmt.Sprintf("    args: {%s: %q}\n", key, value)
			} else {
				c.target, projectFile = m[2], projectFile+"    target: "+m[2]+"\n"
			}
		}
		cases = append(cases, c)
	}
	p.put("layerproof.yaml", projectFile)
	require.GreaterOrEqual(t, len(cases), 60)
	require.Greater(t, len(read(t, p.path("cases/huge"))), 200_000)
	return p, cases
}

func (c conformanceCase) reference(p *project) *image.Image {
	dest := filepath.Join(p.t.TempDir(), "reference.tar")
	args := []string{
		"build", "--frontend=dockerfile.v0", "--local=context=context", "--local=dockerfile=cases", "--local=named=named", "--opt=context:named=local:named",
		"--opt=filename=" + c.name, "--opt=target=" + c.target, "--secret=id=token,env=TOKEN", "--output=type=oci,compression=uncompressed,dest=" + dest,
	}
	for _, arg := range c.args {
		args = append(args, "--opt=build-arg:"+arg)
	}
	p.must("buildctl", args...)
	return openImage(p.t, dest)
}

func layerPaths(img *image.Image) (layers [][]string) {
	for i, entries := range img.Layers() {
		if strings.Contains(img.Origin(int32(i)).Instruction, "made by the test") {
			layers = append(layers, []string{img.OCI().Config.RootFS.DiffIDs[i].String()})
			continue
		}
		paths := []string{}
		for _, e := range entries {
			paths = append(paths, e.Type.String()+" "+e.Path)
		}
		slices.Sort(paths)
		layers = append(layers, paths)
	}
	return layers
}

func history(img *image.Image) (lines []string) {
	for _, h := range img.OCI().Config.History {
		lines = append(lines, fmt.Sprint(h.EmptyLayer, " ", h.CreatedBy, " | ", h.Comment))
	}
	return lines
}

func differences(t *testing.T, want, got *image.Image, ignore ...string) *report.Diff {
	d, err := diff.Images(t.Context(), want, got, diff.Options{Ignore: ignore})
	require.NoError(t, err)
	return d
}

func TestDockerfilesBuildAsTheStockFrontendBuildsThem(t *testing.T) {
	t.Parallel()
	p, cases := conformanceProject(t)
	o := p.do("run", "--secret=id=token,env=TOKEN")
	require.FileExists(t, filepath.Join(p.out, "report.json"), o.all())
	r := result{decode[report.Run](t, read(t, p.out, "report.json")), t, ""}
	require.Empty(t, r.Errors)
	t.Logf("%d cases, built in %.1f s", len(cases), r.Seconds)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			p := *p
			p.t = t
			require.Nil(t, r.image("case-"+c.name).Error)
			want, got := c.reference(&p), openImage(t, p.archive("case-"+c.name))
			d := differences(t, want, got)
			assert.Empty(t, d.Paths)
			assert.Empty(t, d.Config)
			assert.Equal(t, want.OCI().Config.Config, got.OCI().Config.Config)
			assert.Equal(t, history(want), history(got))
			assert.Equal(t, layerPaths(want), layerPaths(got))
		})
	}
}

// This gives the figure that the docs quote for the peer.
func TestCountWhatDockerBuildGetsRight(t *testing.T) {
	if !*countDockerBuild {
		t.Skip("a measurement, asked for with -docker-build")
	}
	p, cases := conformanceProject(t)
	same := 0
	for _, c := range cases {
		// The Dockerfile has to be in the context, and must not be copied with it.
		dir, dest := t.TempDir(), filepath.Join(t.TempDir(), "built.tar")
		p.must("sh", "-ec", `cp -a context/. "$0" && mkdir "$0/cases" && cp cases/"$1" "$0/cases" && echo cases >> "$0/.dockerignore" &&
			if [ -f "cases/$1.dockerignore" ]; then cp "cases/$1.dockerignore" "$0/cases"; fi`, dir, c.name)
		script := fmt.Sprintf(`host | directory %s | docker-build --dockerfile cases/%s --target %q --secrets $(set-secret token "a value that stays secret")`, dir, c.name, c.target)
		for _, arg := range c.args {
			script += fmt.Sprintf(" --build-args %q", arg)
		}
		if c.name == "run-bind-rw" || c.name == "copy-from-context" {
			t.Logf("%s: not tried, since it takes the engine down or needs a named context", c.name)
			continue
		}
		if o := p.exec("timeout", "300", "dagger", "--silent", "--no-mod", "-c", script+" | export "+dest); o.exit != 0 {
			t.Logf("%s: fails: %.200s", c.name, strings.TrimSpace(o.all()))
			continue
		}
		d := differences(t, c.reference(p), openImage(t, dest), "/context/.dockerignore")
		// An empty working folder means the root.
		d.Config = slices.DeleteFunc(d.Config, func(c report.Change) bool { return c == report.Change{Name: "workingdir", B: `"/"`} })
		if len(d.Paths)+len(d.Config) > 0 {
			t.Logf("%s: differs: %.200s", c.name, fmt.Sprint(d.Paths, d.Config))
			continue
		}
		same++
	}
	require.Positive(t, same, "dockerBuild built nothing, so the set-up is at fault")
	t.Logf("dockerBuild gives the same files and config in %d of %d cases", same, len(cases))
}
