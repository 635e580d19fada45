package outdir

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// Signs names the files by which Written knows an output folder.
func Signs() []string {
	return []string{
		lockFile, listing, receipts, Previous + "/" + listing,
		runReport, "report.html", "compare.json", "compare.html", "size.json", "size.html", "prune.json", "images/pruned.tar",
	}
}

// MayBeOutput reports whether a folder has any name that Layerproof writes. It is for a copy that may lack some files,
// such as those that an ignore file leaves out, and that Written therefore cannot judge yet.
func MayBeOutput(dir string) bool {
	folder := os.DirFS(dir)
	entries, _ := fs.ReadDir(folder, ".") // what cannot be read has no such name

	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		name := entry.Name()
		if pattern, isOurs := folderContents[name]; isOurs {
			matches, _ := fs.Glob(folder, path.Join(name, pattern)) // the patterns are sound
			return len(matches) > 0
		}

		_, isDocument := documentKeys[strings.TrimSuffix(name, path.Ext(name))]
		return isDocument || name == "junit.xml"
	})
}

// folderContents has a pattern for what Layerproof writes in each folder of its output.
var folderContents = map[string]string{Records: "*", "images": "*.tar", "failed": "*.tar", "logs": "*.log"}
