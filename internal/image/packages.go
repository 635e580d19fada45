package image

import (
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/limits"
)

// Package is an installed package, as its package manager recorded it.
type Package struct {
	Ecosystem, Name, Version string
	Record                   *index.File
}

// A record is a file that describes one installed package, or all of a system's.
type record struct {
	ecosystem string
	// file is the record by its own name, and content is what that leads to. They differ for a symlink.
	file, content *index.File
	// standalone is set for a package.json outside node_modules, which may or may not be an installed package's.
	standalone bool
	// listing has a line of "name<TAB>version" for each package.
	listing string
}

// Packages lists the dpkg, apk, npm and Python packages in the final view.
func (img *Image) Packages(ctx context.Context) ([]Package, error) {
	records := img.findRecords()
	if err := img.readRecords(ctx, records); err != nil {
		return nil, err
	}

	var packages []Package
	for _, r := range records {
		if r.listing == "" && !r.standalone {
			r.listing = listingFromPath(r.ecosystem, r.file.Node.Path())
		}
		for line := range strings.Lines(r.listing) {
			name, version, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			packages = append(packages, Package{Ecosystem: r.ecosystem, Name: name, Version: version, Record: r.file})
		}
	}
	return packages, nil
}

// readRecords takes each listing from the index if it is there, and reads the others from the layers.
//
// The index has only the records that were known by their names when the layer was scanned, perhaps by an earlier
// release. A hard link, as pnpm and uv make them, was scanned under another name.
func (img *Image) readRecords(ctx context.Context, records []*record) error {
	unread := map[index.Pos][]*record{}
	var wanted []index.Pos

	for _, r := range records {
		switch f := r.content; {
		case strings.HasSuffix(r.file.Node.Name(), ".egg"): // a zip file, whose name says enough
		case index.Ecosystem(f.Path) == r.ecosystem && f.Size <= index.MaxDigested:
			r.listing = f.More().Digest
		default:
			unread[f.Content] = append(unread[f.Content], r)
			wanted = append(wanted, f.Content)
		}
	}

	return img.Read(ctx, wanted, func(at index.Pos, content io.Reader) error {
		data, err := limits.ReadAll(content, limits.Content)
		if err != nil {
			return fmt.Errorf("%s: %w", unread[at][0].file.Node.Path(), err)
		}

		for _, r := range unread[at] {
			if !r.standalone || isInstalledTool(r.file.Node.Parent().Name(), data) {
				r.listing = index.PackageRecords(r.ecosystem, data)
			}
		}
		return nil
	})
}

// isInstalledTool tells an unpacked release, such as /opt/yarn-v1.22.22, from the source of the image's own application.
func isInstalledTool(folder string, manifest []byte) bool {
	var fields struct {
		Name    string
		Private bool
		Bin     any
	}
	if index.DecodePackageJSON(manifest, &fields) != nil || fields.Private {
		return false
	}
	isNamedAfterIt := strings.HasPrefix(folder, path.Base(fields.Name))
	return fields.Bin != nil || isNamedAfterIt
}

// pythonRecordName is that of Name-1.0.dist-info, Name.egg-info or Name-1.0-py3.13.egg.
var pythonRecordName = regexp.MustCompile(`.*/([^/-]+)(?:-([^/-]+)[^/]*)?\.(?:dist-info|egg-info|egg)(?:/|$)`)

// listingFromPath names a package whose record is damaged or has no name. Its code is there all the same.
func listingFromPath(ecosystem, record string) string {
	switch ecosystem {
	case "npm":
		const modules = "/node_modules/"
		folder := path.Dir(record)
		if at := strings.LastIndex(folder, modules); at >= 0 && folder[at+len(modules)] != '.' {
			return folder[at+len(modules):]
		}
	case "python":
		if match := pythonRecordName.FindStringSubmatch(record); match != nil {
			return match[1] + "\t" + match[2]
		}
	}
	return ""
}
