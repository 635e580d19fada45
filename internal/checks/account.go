package checks

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/layerproof/layerproof/internal/helper/account"
)

type accountCheck struct {
	common
	Account string   `yaml:"account,required" doc:"The name or number of a user or a group."`
	Type    string   `yaml:"type" enum:"user group" doc:"The default is user."`
	Exists  *bool    `yaml:"exists" doc:"false forbids the account."`
	UID     *int     `yaml:"uid"`
	GID     *int     `yaml:"gid"`
	Home    *string  `yaml:"home"`
	Shell   *string  `yaml:"shell"`
	Groups  []string `yaml:"groups" doc:"The user's exact groups, beside its primary one."`
	Members []string `yaml:"members" doc:"The exact members that the group lists."`
}

func (c *accountCheck) subject() string { return c.Account }

func (c *accountCheck) Validate() error {
	ofUser := c.UID != nil || c.Home != nil || c.Shell != nil || c.Groups != nil
	switch {
	case c.Type == "group" && ofUser:
		return errors.New("a group has only `gid` and `members`")
	case c.Type != "group" && c.Members != nil:
		return errors.New("`members` is for a group; add `type: group`")
	case forbidden(c.Exists) && (ofUser || c.GID != nil || c.Members != nil):
		return errors.New("`exists: false` takes no other rule")
	}
	return nil
}

func (c *accountCheck) evaluate(e *evaluation) error {
	db, err := e.accounts()
	if err != nil {
		return err
	}
	user, known := db.User(c.Account)
	group, isGroup := db.Group(c.Account)
	file, what, gid := "/etc/passwd", "user "+c.Account, user.GID
	if c.Type == "group" {
		file, what, gid, known = "/etc/group", "group "+c.Account, group.GID, isGroup
	}
	differ := func(file, expected, found string) {
		if f, err := e.tree.Stat(file); err == nil {
			e.blame(f, expected, found)
		} else {
			e.miss(file, expected, found)
		}
	}
	compare := func(file, name, want, have string) {
		if want != have {
			differ(file, fmt.Sprintf("%s to have %s %s", what, name, want), have)
		}
	}
	switch {
	case known && forbidden(c.Exists):
		differ(file, "no "+what, "one")
	case !known && !forbidden(c.Exists):
		differ(file, "the "+what, "none")
		return nil
	}
	if c.UID != nil {
		compare(file, "uid", strconv.Itoa(*c.UID), fmt.Sprint(user.UID))
	}
	if c.GID != nil {
		compare(file, "gid", strconv.Itoa(*c.GID), fmt.Sprint(gid))
	}
	if c.Home != nil {
		compare(file, "home", *c.Home, user.Home)
	}
	if c.Shell != nil {
		compare(file, "shell", *c.Shell, user.Shell)
	}
	if c.Groups != nil {
		primary, _ := db.Group(fmt.Sprint(user.GID))
		want := slices.DeleteFunc(slices.Clone(c.Groups), func(name string) bool { return name == primary.Name })
		compare("/etc/group", "groups", set(want), set(otherGroups(db, user)))
	}
	if c.Members != nil {
		compare(file, "members", set(c.Members), set(group.Members))
	}
	return nil
}

func otherGroups(db account.DB, user account.User) []string {
	var names []string
	for _, g := range db.Groups {
		if g.GID != user.GID && slices.Contains(g.Members, user.Name) {
			names = append(names, g.Name)
		}
	}
	return names
}

// set gives one text for any order of the same items.
func set(items []string) string {
	return "[" + list(slices.Compact(slices.Sorted(slices.Values(items)))) + "]"
}
