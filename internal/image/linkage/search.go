package linkage

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
)

// libc is what differs between the two loaders. See ld.so(8), and musl's ldso/dynlink.c.
type libc struct {
	musl bool
	// folders are searched last.
	folders []string
}

// muslLibraries are the libraries that musl's loader is itself.
var muslLibraries = regexp.MustCompile(`^lib(c|pthread|rt|m|dl|util|xnet)\.`)

func (c libc) provides(name string) bool { return c.musl && muslLibraries.MatchString(name) }

// libcOf goes by a program's interpreter. A library has none, so it is taken to be loaded by the image's.
func (l *Loader) libcOf(ctx context.Context, program *Object) (libc, error) {
	interpreter := program.Interpreter
	if interpreter == "" {
		interpreter = l.interpreterFor(program)
	}

	if arch, ok := strings.CutPrefix(path.Base(interpreter), "ld-musl-"); ok {
		pathFile := "ld-musl-" + strings.TrimSuffix(arch, ".so.1") + ".path"
		return l.musl(ctx, path.Join(path.Dir(interpreter), "../etc", pathFile))
	}
	return l.glibc(ctx, interpreter)
}

func (l *Loader) interpreterFor(library *Object) string {
	forMusl := func(name string) bool { return name == "libc.so" || strings.HasPrefix(name, "libc.musl-") }

	const muslLoader = "/lib/ld-musl-*.so.1"
	patterns := []string{"/lib64/{ld-linux*,ld64}.so.?", "/lib/{ld-linux*,ld64,ld}.so.?", muslLoader}
	if slices.ContainsFunc(library.Needed, forMusl) {
		patterns = []string{muslLoader}
	}

	for _, pattern := range patterns {
		if found := l.image.Tree().Glob(pattern); found != nil {
			return path.Join(path.Dir(pattern), found[0].Node.Name())
		}
	}
	return ""
}

// musl takes its last folders from a file, if the image has that.
func (l *Loader) musl(ctx context.Context, pathFile string) (libc, error) {
	listed, err := l.config(ctx, pathFile)
	if listed == nil {
		return libc{musl: true, folders: []string{"/lib", "/usr/local/lib", "/usr/lib"}}, err
	}
	return libc{musl: true, folders: splitFolders(string(listed))}, err
}

// glibc has its last folders compiled in. They are the one that the loader lies in, with and without /usr, and on
// systems that have a folder for each architecture, /lib and /usr/lib.
func (l *Loader) glibc(ctx context.Context, interpreter string) (libc, error) {
	if l.cache == nil {
		data, err := l.config(ctx, "/etc/ld.so.cache")
		if err != nil {
			return libc{}, err
		}
		l.cache = parseCache(data)
	}

	home := "/lib"
	if f := l.file(interpreter); f != nil {
		home = strings.TrimPrefix(f.Node.Parent().Path(), "/usr")
	}

	folders := []string{home, "/usr" + home}
	if path.Dir(home) == "/lib" {
		folders = append(folders, "/lib", "/usr/lib")
	}
	return libc{folders: folders}, nil
}

// config reads one of a loader's own files, once. It gives nil if the image lacks it.
func (l *Loader) config(ctx context.Context, name string) ([]byte, error) {
	f := l.file(name)
	if data, ok := l.configs[name]; ok || f == nil {
		return data, nil
	}

	data, err := l.image.ReadFile(ctx, f)
	l.configs[name] = data
	return data, err
}

// paths lists where a library is sought, in order.
func (l *Loader) paths(c libc, name string, by *loaded) []string {
	if strings.Contains(name, "/") {
		return []string{l.absolute(by.expand(name))}
	}

	given, _ := l.image.Env("LD_LIBRARY_PATH")
	fromEnv := splitFolders(given)
	in := func(folders ...[]string) []string {
		var paths []string
		for _, folder := range slices.Concat(folders...) {
			paths = append(paths, l.absolute(folder)+"/"+name)
		}
		return paths
	}

	if c.musl {
		return in(fromEnv, by.inherited(true), c.folders)
	}
	if len(by.object.runpath) > 0 {
		return slices.Concat(in(fromEnv, by.expandAll(by.object.runpath)), l.cache[name], in(c.folders))
	}
	return slices.Concat(in(by.inherited(false), fromEnv), l.cache[name], in(c.folders))
}

// inherited lists the folders of a file and of those that brought it in. A RUNPATH puts its file's RPATH out of use,
// and only musl hands it down.
func (o *loaded) inherited(withRunpath bool) []string {
	var folders []string
	for ; o != nil; o = o.parent {
		if len(o.object.runpath) == 0 {
			folders = append(folders, o.expandAll(o.object.rpath)...)
		} else if withRunpath {
			folders = append(folders, o.expandAll(o.object.runpath)...)
		}
	}
	return folders
}

func (o *loaded) expand(name string) string {
	return strings.NewReplacer("${ORIGIN}", o.origin, "$ORIGIN", o.origin).Replace(name)
}

func (o *loaded) expandAll(folders []string) []string {
	expanded := make([]string, len(folders))
	for i, folder := range folders {
		expanded[i] = o.expand(folder)
	}
	return expanded
}

func (l *Loader) absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return "/" + l.image.OCI().Config.Config.WorkingDir + "/" + name
}

// folderOf is path.Dir without its cleaning, which would be wrong for a .. that follows a symlink.
func folderOf(name string) string { return name[:strings.LastIndex(name, "/")] }
