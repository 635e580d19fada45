package contract

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/helper/account"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// accessCheck says what a user can and cannot do with paths, as the kernel would decide it.
type accessCheck struct {
	common
	Paths  []pattern `yaml:"access,required" doc:"Paths or globs. Symlinks are followed, and every folder on the way counts."`
	User   nonEmpty  `yaml:"user" doc:"Whose rights to test. The default is the image's user."`
	Can    []right   `yaml:"can" doc:"What the user must be able to do with each."`
	Cannot []right   `yaml:"cannot" doc:"What the user must not be able to do with any."`
}

type right string

// These are the bits of one octal digit of a mode.
const (
	readBit    = 4
	writeBit   = 2
	executeBit = 1
)

var rightBits = map[right]uint16{"read": readBit, "write": writeBit, "execute": executeBit}

func (r *right) UnmarshalText(text []byte) error {
	*r = right(text)
	if rightBits[*r] == 0 {
		return fmt.Errorf("%q is not read, write or execute", text)
	}
	return nil
}

func (*right) Schema() yamlfile.Schema {
	return yamlfile.Schema{"enum": []string{"read", "write", "execute"}}
}

func (a *accessCheck) subject() string { return list(a.Paths) }

func (a *accessCheck) Validate() error {
	return cmp.Or(needs("access", len(a.Paths)), needs("`can` with `cannot`", len(a.Can)+len(a.Cannot)))
}

func (a *accessCheck) evaluate(e *evaluation) error {
	db, err := e.accounts()
	if err != nil {
		return err
	}
	user := cmp.Or(string(a.User), e.Image.OCI().Config.Config.User, "root")
	id, err := db.Resolve(user)
	if err != nil {
		return err
	}

	v := accessUser{e: e, db: db, name: user, id: id}
	var seen []string
	for _, p := range a.Paths {
		for _, name := range e.find(p, "it to exist") {
			// The way counts as it was written, since it may lead through a folder that the user cannot enter.
			way := string(p)
			if p.isGlob() {
				way = name.Node.Path()
			}
			seen = append(seen, a.test(v, name, way))
		}
	}

	switch len(seen) {
	case 0:
	case 1:
		e.saw("as %d:%d, %s", id.UID, id.GID, seen[0])
	default:
		e.saw("%s as %d:%d, of which %s", units.Count(len(seen), "path"), id.UID, id.GID, seen[0])
	}
	return nil
}

// accessUser is the user whose rights are tested.
type accessUser struct {
	e    *evaluation
	db   account.DB
	name string
	id   account.Identity
}

func (v accessUser) modeAndOwner(f *index.File) string {
	return fmt.Sprintf("mode %s and owner %s", mode(f.Mode), ownerOf(v.db, f))
}

// test holds one path to the rules, and says what decided.
func (a *accessCheck) test(v accessUser, name *index.File, way string) string {
	e := v.e

	// closed is the first folder on the way that the user cannot enter.
	var closed *index.File
	f, err := e.tree.Resolve(way, e.tree.Top(), true, func(dir *index.File) {
		if closed == nil && !allows(dir, v.id, executeBit) {
			closed = dir
		}
	})
	if err != nil {
		e.blame(name, "it to exist", describe(name)+": "+err.Error())
		return way + " leads nowhere"
	}

	for _, r := range a.Can {
		expected := fmt.Sprintf("that %s can %s %s", v.name, r, way)
		if closed != nil {
			e.blame(closed, expected, "this folder on the way, with "+v.modeAndOwner(closed))
		} else if !allows(f, v.id, rightBits[r]) {
			e.blame(f, expected, v.modeAndOwner(f))
		}
	}
	if closed != nil {
		return fmt.Sprintf("%s is behind %s, with %s", way, closed.Node.Path(), v.modeAndOwner(closed))
	}

	for _, r := range a.Cannot {
		if allows(f, v.id, rightBits[r]) {
			e.blame(f, fmt.Sprintf("that %s cannot %s it", v.name, r), v.modeAndOwner(f))
		}
	}
	return way + " has " + v.modeAndOwner(f)
}

// allows follows the kernel, for a process with a container's default capabilities.
func allows(f *index.File, id account.Identity, bit uint16) bool {
	acl := f.More().Xattrs["system.posix_acl_access"]

	switch {
	case id.UID == 0:
		// Root can do anything, except execute a file that no one can.
		return bit != executeBit || f.Type == index.Dir || f.Mode&0o111 != 0
	case id.UID == f.UID:
		return f.Mode>>6&bit != 0
	case len(acl) > aclHeaderSize && f.Mode&0o070 != 0:
		return aclAllows([]byte(acl[aclHeaderSize:]), f, id, bit)
	case slices.Contains(id.Groups, f.GID):
		return f.Mode>>3&bit != 0
	}
	return f.Mode&bit != 0
}

// An access control list is a header, and then entries of a tag, rights and an id. Users come before groups.
const (
	aclHeaderSize = 4
	aclEntrySize  = 8

	aclNamedUser   = 2
	aclOwningGroup = 4
	aclNamedGroup  = 8
)

// aclAllows decides for a user who does not own the file.
func aclAllows(entries []byte, f *index.File, id account.Identity, bit uint16) bool {
	mask := f.Mode >> 3 // with an ACL, the group's bits are the most that an entry can grant

	inGroup := false
	for ; len(entries) >= aclEntrySize; entries = entries[aclEntrySize:] {
		tag := binary.LittleEndian.Uint16(entries)
		rights := binary.LittleEndian.Uint16(entries[2:])
		who := binary.LittleEndian.Uint32(entries[4:])
		granted := rights&mask&bit != 0

		switch {
		case tag == aclNamedUser && who == id.UID:
			return granted
		case tag == aclOwningGroup && slices.Contains(id.Groups, f.GID), tag == aclNamedGroup && slices.Contains(id.Groups, who):
			if granted {
				return true
			}
			inGroup = true
		}
	}

	// The rights of others are only for a user whom no entry names.
	return !inGroup && f.Mode&bit != 0
}
