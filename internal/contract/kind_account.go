package contract

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/helper/account"
	"github.com/layerproof/layerproof/internal/units"
)

const (
	passwdFile = "/etc/passwd"
	groupFile  = "/etc/group"
)

// accountCheck is about a user or a group in the image's /etc/passwd or /etc/group.
type accountCheck struct {
	common
	Account bareName          `yaml:"account,required" doc:"The name or number of a user or a group."`
	Type    string            `yaml:"type" enum:"user group" doc:"What the account is. The default is user."`
	Exists  *bool             `yaml:"exists" doc:"false forbids the account."`
	UID     oneOf[int]        `yaml:"uid" doc:"The user's number."`
	GID     oneOf[int]        `yaml:"gid" doc:"The group's number, or that of the user's primary group."`
	Home    oneOf[string]     `yaml:"home" doc:"The user's home folder."`
	Shell   oneOf[string]     `yaml:"shell" doc:"The user's login shell."`
	Groups  oneOf[[]bareName] `yaml:"groups" doc:"The user's exact groups, beside its primary one."`
	Members oneOf[[]bareName] `yaml:"members" doc:"The exact members that the group lists."`
}

func (c *accountCheck) subject() string { return string(c.Account) }

func (c *accountCheck) Validate() error {
	ofUser := c.UID != nil || c.Home != nil || c.Shell != nil || c.Groups != nil
	switch {
	case c.Account.isGlob() || strings.ContainsAny(string(c.Account), ":/"):
		return fmt.Errorf("%q is not the name or number of one user or group; give each a check of its own", c.Account)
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

	if c.Type == "group" {
		c.testGroup(e, db)
	} else {
		c.testUser(e, db)
	}
	return nil
}

func (c *accountCheck) testUser(e *evaluation, db account.DB) {
	user, known := db.User(string(c.Account))
	entry := accountEntry{e, passwdFile, "user", c.Account}
	if !entry.testExists(known, c.Exists, convert(db.Users, func(u account.User) string { return u.Name })) {
		return
	}

	groups := set(otherGroups(db, user))
	e.saw("%s is %d:%d with home %s, shell %s and groups %s", user.Name, user.UID, user.GID, user.Home, user.Shell, groups)

	entry.compare("uid", convert(c.UID, strconv.Itoa), fmt.Sprint(user.UID))
	entry.compare("gid", convert(c.GID, strconv.Itoa), fmt.Sprint(user.GID))
	entry.compare("home", c.Home, user.Home)
	entry.compare("shell", c.Shell, user.Shell)

	primary, _ := db.Group(fmt.Sprint(user.GID))
	besidePrimary := func(names []bareName) string {
		return set(slices.DeleteFunc(slices.Clone(names), func(name bareName) bool { return string(name) == primary.Name }))
	}
	entry.file = groupFile
	entry.compare("groups", convert(c.Groups, besidePrimary), groups)
}

func (c *accountCheck) testGroup(e *evaluation, db account.DB) {
	group, known := db.Group(string(c.Account))
	entry := accountEntry{e, groupFile, "group", c.Account}
	if !entry.testExists(known, c.Exists, convert(db.Groups, func(g account.Group) string { return g.Name })) {
		return
	}

	e.saw("%s is group %d with members %s", group.Name, group.GID, set(group.Members))
	entry.compare("gid", convert(c.GID, strconv.Itoa), fmt.Sprint(group.GID))
	entry.compare("members", convert(c.Members, set), set(group.Members))
}

// accountEntry is the line of the passwd or group file that a check is about.
type accountEntry struct {
	e          *evaluation
	file, noun string
	name       bareName
}

func (a accountEntry) String() string { return a.noun + " " + string(a.name) }

// testExists reports whether the account is there to be tested further. The names are all that the file has.
func (a accountEntry) testExists(known bool, wanted *bool, names []string) bool {
	if known {
		if forbidden(wanted) {
			a.differs("no "+a.String(), "one")
		}
		return true
	}

	if _, err := a.e.tree.Stat(a.file); err != nil {
		a.e.saw("no %s, so no %s", a.file, a)
	} else {
		a.e.saw("%s in %s, no %s", units.Count(len(names), a.noun), a.file, a)
	}

	if !forbidden(wanted) {
		a.differs("the "+a.String(), "none")
	} else if at := slices.IndexFunc(names, a.name.resembles); at >= 0 {
		a.e.abort(errResembles(a.name, names[at]))
	}
	return false
}

func (a accountEntry) compare(name string, want oneOf[string], have string) {
	if !is(want, have) {
		a.differs(fmt.Sprintf("%s to have %s %s", a, name, want), have)
	}
}

func (a accountEntry) differs(expected, found string) {
	if f, err := a.e.tree.Stat(a.file); err == nil {
		a.e.blame(f, expected, found)
	} else {
		a.e.miss(a.file, expected, found)
	}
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
