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

type access struct {
	common
	Paths  []pattern `yaml:"access,required" doc:"Paths or globs. Symlinks are followed, and every folder on the way counts."`
	User   nonEmpty  `yaml:"user" doc:"The default is the image's user."`
	Can    []right   `yaml:"can"`
	Cannot []right   `yaml:"cannot"`
}

type right string

var rightBits = map[right]uint16{"read": 4, "write": 2, "execute": 1}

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

func (a *access) subject() string { return list(a.Paths) }

func (a *access) Validate() error {
	return cmp.Or(needs("access", len(a.Paths)), needs("`can` with `cannot`", len(a.Can)+len(a.Cannot)))
}

func (a *access) evaluate(e *evaluation) error {
	db, err := e.accounts()
	if err != nil {
		return err
	}
	user := cmp.Or(string(a.User), e.Image.OCI().Config.Config.User, "root")
	id, err := db.Resolve(user)
	if err != nil {
		return err
	}

	v := visitor{e: e, db: db, name: user, id: id}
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

// visitor is the user whose rights are tested.
type visitor struct {
	e    *evaluation
	db   account.DB
	name string
	id   account.Identity
}

func (v visitor) modeAndOwner(f *index.File) string {
	return fmt.Sprintf("mode %s and owner %s", mode(f.Mode), ownerOf(v.db, f))
}

// test holds one path to the rules, and says what decided.
func (a *access) test(v visitor, name *index.File, way string) string {
	e := v.e

	var closed *index.File
	f, err := e.tree.Resolve(way, e.tree.Top(), true, func(dir *index.File) {
		if closed == nil && !allows(dir, v.id, rightBits["execute"]) {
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
			inGroup = true
			if granted {
				return true
			}
		}
	}
	return !inGroup && f.Mode&bit != 0
}
