package report

// Sizes are the four exact byte counts of an image.
type Sizes struct {
	Download int64 `json:"download"` // the compressed layers, each distinct blob once
	Stored   int64 `json:"stored"`   // the regular files in all layers
	Visible  int64 `json:"visible"`  // the regular files that the final file system reaches; hard links count once
	Hidden   int64 `json:"hidden"`   // shipped, but deleted or overwritten by a later layer
}

// Size is the account of where an image's bytes are.
type Size struct {
	Version  int    `json:"version"`
	Image    string `json:"image"`
	From     From   `json:"from,omitempty"`
	Platform string `json:"platform"`
	Digest   string `json:"digest"`
	Sizes
	Update *Update `json:"update"` // nil without --since
	Layers []Layer `json:"layers"`
	// Lines is the account of each Dockerfile line. Only an image with stable layers has it.
	Lines   []Line   `json:"lines,omitempty"`
	Largest []Folder `json:"largest"`
	// HiddenIn says where the hidden bytes are, largest first.
	HiddenIn []Hidden `json:"hidden_in"`
	Advice   []Advice `json:"advice"`
	// Folders is the tree of larger folders, which only the HTML page shows.
	Folders *Folder `json:"-"`
}

// Layer is the account of one layer.
type Layer struct {
	Origin
	Digest   string  `json:"digest"`
	Download int64   `json:"download"`
	Stored   int64   `json:"stored"`
	Hidden   int64   `json:"hidden"`
	Files    []Entry `json:"files,omitempty"`
	// Holds and Lines are set for a stable layer. Its Origin is the line with the most bytes in it.
	Holds string `json:"holds,omitempty"` // its largest packages and paths, in words
	Lines []Line `json:"lines,omitempty"`
}

// Line is the account of what one Dockerfile line wrote.
type Line struct {
	Origin
	Download int64 `json:"download"` // a stable layer's is shared out by stored bytes
	Stored   int64 `json:"stored"`
	Hidden   int64 `json:"hidden"`
}

// Entry is a header of a layer.
type Entry struct {
	Path string `json:"path"`
	// Type is file, dir, symlink, hardlink, char, block, fifo, whiteout or opaque.
	Type   string `json:"type"`
	Size   int64  `json:"size"`
	Mode   string `json:"mode"`
	UID    uint32 `json:"uid"`
	GID    uint32 `json:"gid"`
	Target string `json:"target,omitempty"`
}

// Folder is the bytes beneath a path.
type Folder struct {
	Path     string    `json:"path"`
	Visible  int64     `json:"visible"`
	Hidden   int64     `json:"hidden"`
	Children []*Folder `json:"children,omitempty"`
}

// Hidden is the bytes beneath a path that one layer added and another hid.
type Hidden struct {
	Path     string `json:"path"`
	Bytes    int64  `json:"bytes"`
	AddedBy  Origin `json:"added_by"`
	HiddenBy Origin `json:"hidden_by"`
}

// Advice is a known cause of waste, and its cure.
type Advice struct {
	// Cause is deleted-too-late, recursive-chown or cache-in-view.
	Cause   string `json:"cause"`
	Path    string `json:"path"`
	Saves   int64  `json:"saves"` // stored bytes
	Origin  Origin `json:"origin"`
	Message string `json:"message"`
}

// Diff is what differs between two images.
type Diff struct {
	Version  int            `json:"version"`
	A        string         `json:"a"`
	B        string         `json:"b"`
	FromA    From           `json:"from_a,omitempty"`
	FromB    From           `json:"from_b,omitempty"`
	Equal    bool           `json:"equal"`
	Paths    []PathChange   `json:"paths"`
	Config   []Change       `json:"config"`
	Layers   []Change       `json:"layers,omitempty"`
	Packages []Change       `json:"packages"`
	Folders  []FolderChange `json:"folders"`
}

// PathChange is a path that was added, removed or changed.
type PathChange struct {
	Path   string `json:"path"`
	Change string `json:"change"` // added, removed or changed
	// Details are named content, type, owner, mode, target, device, xattrs or time.
	Details []Change `json:"details,omitempty"`
}

// Change is a value on each side. An empty value stands for none.
type Change struct {
	Name string `json:"name"`
	A    string `json:"a"`
	B    string `json:"b"`
}

// FolderChange is the bytes beneath a path on each side.
type FolderChange struct {
	Path string `json:"path"`
	A    int64  `json:"a"`
	B    int64  `json:"b"`
}

// Prune is the result of writing an image again without its hidden bytes.
type Prune struct {
	Version int      `json:"version"`
	Image   string   `json:"image"`
	From    From     `json:"from,omitempty"`
	Archive string   `json:"archive"`
	Digest  string   `json:"digest"`
	Before  Sizes    `json:"before"`
	After   Sizes    `json:"after"`
	Pruned  []Pruned `json:"pruned"`
	Layers  []Layer  `json:"layers,omitempty"` // only with stable layers
	Update  *Update  `json:"update"`           // nil without --since
}
