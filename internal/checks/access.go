package checks

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/helper/account"
	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

type access struct {
	common
	Paths  []pattern `yaml:"access,required" doc:"Paths or globs. Symlinks are followed, and every folder on the way counts."`
	User   string    `yaml:"user" doc:"The default is the image's user."`
	Can    []right   `yaml:"can"`
	Cannot []right   `yaml:"cannot"`
}

type right string

var rightBits = map[right]uint16{"read": 4, "write": 2, "execute": 1}

func (r *right) UnmarshalText(text []byte) error {
	if *r = right(text); rightBits[*r] == 0 {
		return fmt.Errorf("%q is not read, write or execute", text)
	}
	return nil
}

func (*right) Schema() yamlfile.Schema {
	return yamlfile.Schema{"enum": []string{"read", "write", "execute"}}
}

func (a *access) subject() string { return list(a.Paths) }

func (a *access) Validate() error {
	return cmp.Or(needs("access", len(a.Paths)), needs("`can` with `cannot`", len(a.Can)+len(a.Cannot)))
}

func (a *access) evaluate(e *evaluation) error {
	db, err := e.accounts()
	if err != nil {
		return err
	}
	user := cmp.Or(a.User, e.Image.OCI().Config.Config.User, "root")
	id, err := db.Resolve(user)
	if err != nil {
		return err
	}
	modeAndOwner := func(f *index.File) string { return fmt.Sprintf("mode %s and owner %s", mode(f.Mode), ownerOf(db, f)) }
	for _, p := range a.Paths {
		for _, name := range e.find(p, "it to exist") {
			// The way counts as it was written, since it may lead through a folder that the user cannot enter.
			way := string(p)
			if index.IsGlob(way) {
				way = name.Node.Path()
			}
			var closed *index.File
			f, err := e.tree.Resolve(way, e.tree.Top(), true, func(dir *index.File) {
				if closed == nil && !allows(dir, id, rightBits["execute"]) {
					closed = dir
				}
			})
			if err != nil {
				e.blame(name, "it to exist", describe(name)+": "+err.Error())
				continue
			}
			for _, r := range a.Can {
				if expected := fmt.Sprintf("that %s can %s %s", user, r, way); closed != nil {
					e.blame(closed, expected, "this folder on the way, with "+modeAndOwner(closed))
				} else if !allows(f, id, rightBits[r]) {
					e.blame(f, expected, modeAndOwner(f))
				}
			}
			for _, r := range a.Cannot {
				if closed == nil && allows(f, id, rightBits[r]) {
					e.blame(f, fmt.Sprintf("that %s cannot %s it", user, r), modeAndOwner(f))
				}
			}
		}
	}
	return nil
}

// allows follows the kernel, for a process with a container's default capabilities.
func allows(f *index.File, id account.Identity, bit uint16) bool {
	acl := f.More().Xattrs["system.posix_acl_access"]
	switch {
	case id.UID == 0:
		return bit != 1 || f.Type == index.Dir || f.Mode&0o111 != 0
	case id.UID == f.UID:
		return f.Mode>>6&bit != 0
	case len(acl) > 4 && f.Mode&0o070 != 0:
		return aclAllows([]byte(acl[4:]), f, id, bit)
	case slices.Contains(id.Groups, f.GID):
		return f.Mode>>3&bit != 0
	}
	return f.Mode&bit != 0
}

// aclAllows reads entries of a tag, rights and an id, in which users come before groups. The mode's group bits are the mask.
func aclAllows(entries []byte, f *index.File, id account.Identity, bit uint16) bool {
	const namedUser, owningGroup, namedGroup = 2, 4, 8
	inGroup := false
	for ; len(entries) >= 8; entries = entries[8:] {
		tag, who := binary.LittleEndian.Uint16(entries), binary.LittleEndian.Uint32(entries[4:])
		granted := binary.LittleEndian.Uint16(entries[2:])&(f.Mode>>3)&bit != 0
		switch {
		case tag == namedUser && who == id.UID:
			return granted
		case tag == owningGroup && slices.Contains(id.Groups, f.GID), tag == namedGroup && slices.Contains(id.Groups, who):
			if inGroup = true; granted {
				return true
			}
		}
	}
	return !inGroup && f.Mode&bit != 0
}
