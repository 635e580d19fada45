package contract

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/layerproof/layerproof/internal/helper/account"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// owner is "user", "user:group" or ":group", by name or number.
type owner string

func (o *owner) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	// Half of an owner is valid, so an empty variable would switch the other half off.
	for half := range strings.SplitSeq(n.Text, ":") {
		if variable := emptyVariable(d, half); variable != "" {
			d.Errorf(n.Line, "%s: %s is empty; give it a value", key, variable)
			return
		}
	}
	d.Text(key, n, func(text string) error { return o.UnmarshalText([]byte(text)) })
}

func (o *owner) UnmarshalText(text []byte) error {
	*o = owner(text)
	if strings.Trim(string(text), ":") == "" || strings.Count(string(text), ":") > 1 {
		return errors.New("write it as user:group, user or :group, by name or number")
	}
	return nil
}

// ownerTest gives a function that reports a file with another owner.
func (e *evaluation) ownerTest(owners oneOf[owner]) (func(*index.File), error) {
	if owners == nil {
		return func(*index.File) {}, nil
	}
	db, err := e.accounts()
	if err != nil {
		return nil, err
	}

	ids := map[owner]account.Identity{}
	for _, o := range owners {
		ids[o], err = db.Resolve(string(o))
		if err != nil {
			return nil, fmt.Errorf("%w; correct the owner, or give a number", err)
		}
	}

	return func(f *index.File) {
		owns := func(o owner) bool {
			user, group, _ := strings.Cut(string(o), ":")
			return (user == "" || f.UID == ids[o].UID) && (group == "" || f.GID == ids[o].GID)
		}
		if !owners.allows(owns) {
			e.blame(f, "owner "+owners.String(), ownerOf(db, f))
		}
	}, nil
}

// ownerOf gives "user:group", by name where the image has one.
func ownerOf(db account.DB, f *index.File) string {
	uid, gid := fmt.Sprint(f.UID), fmt.Sprint(f.GID)
	u, _ := db.User(uid)
	g, _ := db.Group(gid)
	return cmp.Or(u.Name, uid) + ":" + cmp.Or(g.Name, gid)
}
