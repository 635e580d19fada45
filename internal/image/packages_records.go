package image

import (
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/layerproof/layerproof/internal/image/index"
)

// findRecords looks where the package managers themselves look.
func (img *Image) findRecords() []*record {
	var records []*record
	seen := map[*index.Node]bool{}

	add := func(ecosystem string, f *index.File, standalone bool) {
		content := f
		if f.Type == index.Symlink {
			target, err := img.tree.Stat(f.Node.Path())
			if err != nil {
				return
			}
			content = target
		}
		if content.Type == index.Regular && !seen[content.Node] {
			seen[content.Node] = true
			records = append(records, &record{ecosystem: ecosystem, file: f, content: content, standalone: standalone})
		}
	}

	// Links come after what they lead to, so that a package is known by the place where it really is.
	var links, tools []*index.File
	for f := range img.tree.Root().Files() {
		if f.Type == index.Symlink {
			links = append(links, f)
		}
		if f.Type != index.Regular {
			continue
		}

		if ecosystem := ecosystemOf(f); ecosystem != "" {
			add(ecosystem, f, false)
		} else if f.Node.Name() == "package.json" && isToolFolder(f.Node.Parent().Path()) {
			tools = append(tools, f)
		}
	}

	for _, link := range links {
		if ecosystem := ecosystemOf(link); ecosystem != "" {
			add(ecosystem, link, false)
		}
		// npm links a workspace, and a package that was installed from a folder.
		if manifest := link.Node.Path() + "/package.json"; index.Ecosystem(manifest) != "" {
			if f, err := img.tree.Lstat(manifest); err == nil {
				add("npm", f, false)
			}
		}
	}
	for _, f := range tools {
		add("npm", f, true)
	}

	// A folder on the way to a system's database may be a symlink.
	for _, database := range databases {
		for _, name := range database.paths {
			if f, err := img.tree.Lstat(name); err == nil && index.Ecosystem(name) != "" {
				add(index.Ecosystem(name), f, false)
			}
		}
	}
	return records
}

// ecosystemOf names the package manager whose record a file is, or gives "".
func ecosystemOf(f *index.File) string {
	name, folder := f.Node.Name(), f.Node.Parent()

	switch path.Ext(folder.Name()) {
	case ".dist-info", ".egg-info":
		// Python reads either file in either folder, and prefers the first.
		if name == "METADATA" || name == "PKG-INFO" && !hasFile(folder, "METADATA") {
			return "python"
		}
		return ""
	}

	isUnpackedEgg := name == "PKG-INFO" && folder.Name() == "EGG-INFO"
	isZippedEgg := path.Ext(name) == ".egg" && slices.Contains([]string{"site-packages", "dist-packages"}, folder.Name())
	if isUnpackedEgg || isZippedEgg {
		return "python"
	}
	return index.Ecosystem(f.Node.Path())
}

func hasFile(folder *index.Node, name string) bool {
	child := folder.Child(name)
	return child != nil && child.Final() != nil
}

// toolFolders are where an npm package is put by something other than npm.
var toolFolders = []string{
	// Archives are unpacked here, as yarn's is in the official Node images.
	"/opt/*", "/usr/local/*", "/usr/{,local/}{lib,share}/*", "/**/.yarn",
	// Debian's packages.
	"/usr/{share,lib,lib/*}/nodejs/{*,@*/*}",
	// What corepack has fetched.
	"/**/corepack/{,v1/}{npm,pnpm,yarn}/*",
}

func isToolFolder(folder string) bool {
	return slices.ContainsFunc(toolFolders, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, folder) })
}

// databases are where systems list their packages. Only dpkg's and apk's can be read: no library reads the SQLite
// database of a current RPM without a whole SQLite engine.
var databases = []struct {
	manager string
	paths   []string
}{
	{"dpkg", []string{"/var/lib/dpkg/status", "/var/lib/dpkg/info/*.list"}},
	{"apk", []string{"/lib/apk/db/installed", "/usr/lib/apk/db/installed"}},
	{"RPM", []string{"/{var/lib,usr/lib/sysimage,usr/share}/rpm/{rpmdb.sqlite,Packages,Packages.db}", "/var/lib/rpmmanifest/*"}},
	{"pacman", []string{"/var/lib/pacman/local/*/desc"}},
	{"Portage", []string{"/var/db/pkg/*/*/CONTENTS"}},
	{"opkg", []string{"/{usr,var}/lib/opkg/status"}},
	{"Chisel", []string{"/var/lib/chisel/manifest.wall"}},
}

// Database is a system's list of its packages.
type Database struct {
	Manager string // the same as a Package's Ecosystem, if it can be read
	File    *index.File
}

// UnreadDatabases gives the databases from which none of the packages came. Such a one has a format that cannot be read,
// or was emptied or deleted while its packages stayed.
func (img *Image) UnreadDatabases(packages []Package) []Database {
	var unread []Database
	for _, database := range databases {
		if slices.ContainsFunc(packages, func(p Package) bool { return p.Ecosystem == database.manager }) {
			continue
		}

		for _, pattern := range database.paths {
			if nodes := img.tree.GlobHistory(pattern); len(nodes) > 0 {
				unread = append(unread, Database{Manager: database.manager, File: nodes[0].Last()})
				break
			}
		}
	}
	return unread
}
