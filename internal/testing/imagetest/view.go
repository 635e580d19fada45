package imagetest

import (
	"io/fs"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
)

// Stat is what a file system says of a path.
type Stat struct {
	Mode       fs.FileMode
	UID, GID   uint32
	Size, Time int64 // not for a folder
	Sum, Link  string
	Xattrs     map[string]string
	Inode      string // the first of its names
}

// View gives an index's final view as Unpack gives a file system.
func View(img *image.Image) map[string]Stat {
	stats := map[string]Stat{}
	firstName := map[index.Pos]string{}

	for f := range img.Tree().Root().Files() {
		p := f.Node.Path()
		if p == "/" {
			continue
		}

		more := f.More()
		s := Stat{
			Mode:   f.Header(p).FileInfo().Mode(),
			UID:    f.UID,
			GID:    f.GID,
			Size:   f.Size,
			Sum:    more.Sum,
			Link:   more.Link,
			Xattrs: more.Xattrs,
			Inode:  p,
		}
		if f.Type != index.Dir {
			if firstName[f.Content] == "" {
				firstName[f.Content] = p
			}
			s.Inode = firstName[f.Content]
			s.Time = f.ModTime
		}
		stats[p] = s
	}
	return stats
}

// WithoutImplied blanks the folders that no header of the image describes, whose owner and mode each unpacker chooses.
func WithoutImplied(img *image.Image, stats map[string]Stat) map[string]Stat {
	for f := range img.Tree().Root().Files() {
		if s, ok := stats[f.Node.Path()]; ok && f.Implicit {
			stats[f.Node.Path()] = Stat{Mode: s.Mode.Type()}
		}
	}
	return stats
}
