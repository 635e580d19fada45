package outdir

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
)

// inventory tells the files of a folder that Layerproof wrote from the user's.
type inventory struct {
	root *os.Root
	// receipts has a line for each file that was written. It is nil where there is no such record.
	receipts []string
	run      func() *storedRun
}

func readInventory(root *os.Root) *inventory {
	v := &inventory{root: root, receipts: readLines(root, receipts)}
	v.run = sync.OnceValue(v.readRun)
	return v
}

func readLines(root *os.Root, name string) []string {
	text, err := root.ReadFile(name)
	if err != nil {
		return nil // a new folder has none
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// receipt describes the file at a path, as it will be known under a name. It leaves out times, so that it holds for a
// copy of the folder too.
func receipt(root *os.Root, at, name string) string {
	info, err := root.Lstat(at)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%s %d %s", digest.FromBytes(head(root, at)).Encoded(), info.Size(), name)
}

func receiptName(line string) string {
	fields := strings.SplitN(line, " ", 3)
	return fields[len(fields)-1]
}

func (v *inventory) exists(name string) bool {
	_, err := v.root.Lstat(name)
	return err == nil
}

func (v *inventory) isRegular(name string) bool {
	info, err := v.root.Lstat(name)
	return err == nil && info.Mode().IsRegular()
}

// wrote reports whether a file is one that Layerproof wrote. One that the user has since written over is not.
func (v *inventory) wrote(name string) bool {
	if !v.isRegular(name) {
		return false
	}
	return v.hasReceipt(name) || v.looksOurs(name) || v.isReleasedLog(name)
}

func (v *inventory) hasReceipt(name string) bool {
	recorded := slices.ContainsFunc(v.receipts, func(line string) bool { return receiptName(line) == name })
	return recorded && slices.Contains(v.receipts, receipt(v.root, name, name))
}

// isReleasedLog finds the log of a run of the first release that was killed before it wrote its report.
func (v *inventory) isReleasedLog(name string) bool {
	return v.receipts == nil && path.Dir(name) == "logs" && slices.Contains(readLines(v.root, listing), name)
}

// checkReplaceable refuses a name that stands for something of the user's.
func (v *inventory) checkReplaceable(name string) error {
	if info, err := v.root.Stat(path.Dir(name)); err == nil && !info.IsDir() {
		name = path.Dir(name)
	}

	if v.exists(name) && !v.wrote(name) {
		return fmt.Errorf("it has a %s that Layerproof did not write, and so will not replace", name)
	}
	return nil
}

// isOutput reports whether Layerproof has written to the folder. A document without its companion does not count: it
// is a copy that the user keeps, such as a baseline.
func (v *inventory) isOutput() bool {
	if v.exists(Records) && (v.exists(lockFile) || v.exists(listing)) {
		return true
	}

	companions := map[string]string{
		runReport:      "report.html",
		"compare.json": "compare.html",
		"size.json":    "size.html",
		"prune.json":   "images/pruned.tar",
	}
	for document, companion := range companions {
		if v.exists(document) && v.wrote(companion) && v.wrote(document) {
			return true
		}
	}
	return false
}

// browserFiles appear in any folder that somebody has looked at.
var browserFiles = []string{".DS_Store", "Thumbs.db", "desktop.ini"}

// written lists what Layerproof wrote in a folder. If that is all of it, the list is the folder's own name.
func (v *inventory) written(dir string) []string {
	entries, err := fs.ReadDir(v.root.FS(), dir)
	if err != nil {
		return nil
	}

	var names []string
	whole := true
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case name == Records, name == Previous && v.exists(path.Join(Previous, listing)), v.wrote(name):
			names = append(names, name)
		case entry.IsDir() && slices.Contains([]string{"images", "logs", "failed"}, name):
			inner := v.written(name)
			names = append(names, inner...)
			whole = whole && slices.Contains(inner, name)
		case !slices.Contains(browserFiles, entry.Name()):
			whole = false
		}
	}

	if whole {
		return []string{dir}
	}
	return names
}

// Written lists what Layerproof wrote in a folder, by name. The name "." stands for all of it. The list is empty unless
// the folder is an output folder.
func Written(dir string) []string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()

	v := readInventory(root)
	if !v.isOutput() {
		return nil
	}
	return v.written(".")
}

// IsUsers reports whether a folder holds something, and Layerproof has left neither a record nor a report in it.
func IsUsers(dir string) bool {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false
	}
	defer root.Close()

	v := readInventory(root)
	return !v.isOutput() && !v.wrote(runReport) && !slices.Equal(v.written("."), []string{"."})
}

// CheckReplaceable refuses a folder in which one of the names is a file of the user's. It writes nothing.
func CheckReplaceable(dir string, names ...string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil // it has no files, or else opening it for output will say what is wrong
	}
	defer root.Close()

	v := readInventory(root)
	for _, name := range names {
		if err := v.checkReplaceable(name); err != nil {
			return unusable(dir, err)
		}
	}
	return nil
}
