package contract

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

type fileSpec struct {
	Content *string `yaml:"content" doc:"The file's text."`
	From    string  `yaml:"from" doc:"A file or a folder, relative to the contract."`
	Mode    *mode   `yaml:"mode" doc:"The default is 0644. In a folder it is for the files, of which executable ones get 0755 by default."`
	Owner   owner   `yaml:"owner" doc:"The default is root."`
}

func (f *fileSpec) Validate() error {
	if (f.Content == nil) == (f.From == "") {
		return errors.New("a file needs exactly one of `content` and `from`")
	}
	return nil
}

// file is what a probe brings into its container at one path.
type file struct {
	spec fileSpec
	// entries are the file itself, or a folder and all that is beneath it. Their paths are relative to that one.
	entries []helper.File
}

func (f *file) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n.Kind == yamlfile.Map {
		d.Decode(key, n, &f.spec)
	} else {
		d.Decode(key, n, &f.spec.Content)
	}

	switch {
	case f.spec.Content != nil:
		f.entries = []helper.File{{Mode: 0o644, Content: []byte(*f.spec.Content)}}
	case f.spec.From != "":
		if err := f.load(d.Path(f.spec.From)); err != nil {
			d.Errorf(n.Line, "%q cannot be read: %v; paths are relative to this file", f.spec.From, problem.Cause(err))
		}
	}
}

func (*file) Schema() yamlfile.Schema {
	return yamlfile.OneOf(yamlfile.AnyScalar(), yamlfile.SchemaOf(fileSpec{}))
}

// load reads a file or a folder of this machine.
func (f *file) load(source string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		f.entries, err = readFolder(os.DirFS(source))
		return err
	}

	content, err := limits.ReadFile(source)
	f.entries = []helper.File{{Mode: 0o644, Content: content}}
	return err
}

// readFolder keeps only the executable bit of a mode, as git does, so that the checkout's umask decides nothing.
func readFolder(folder fs.FS) ([]helper.File, error) {
	var entries []helper.File
	var total int64

	err := fs.WalkDir(folder, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}

		entry := helper.File{Path: name, Mode: 0o644, Folder: d.IsDir()}
		if d.IsDir() || info.Mode()&0o100 != 0 {
			entry.Mode = 0o755
		}

		switch d.Type() {
		case fs.ModeDir:
		case fs.ModeSymlink:
			entry.Link, err = fs.ReadLink(folder, name)
		case 0:
			total += info.Size()
			if total > limits.Content {
				return fmt.Errorf("it holds more than the limit of %d MiB", limits.Content>>20)
			}
			entry.Content, err = fs.ReadFile(folder, name)
		default:
			return fmt.Errorf("%s in it is not a file, a folder or a symlink", name)
		}
		entries = append(entries, entry)
		return err
	})
	return entries, err
}

// writes gives the actions that bring the probe's files in, folders before what they hold.
func (c *container) writes() []action {
	var actions []action
	for _, target := range slices.Sorted(maps.Keys(c.Files)) {
		f := c.Files[target]
		for _, entry := range f.entries {
			entry.Path = path.Join(target, entry.Path)
			entry.Owner = string(f.spec.Owner)
			if f.spec.Mode != nil && !entry.Folder {
				entry.Mode = uint32(*f.spec.Mode)
			}
			actions = append(actions, action{Action: helper.Action{Write: &entry}})
		}
	}
	return actions
}
