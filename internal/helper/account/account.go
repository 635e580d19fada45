// Package account reads passwd and group files, and resolves users as container runtimes do. It is part of the helper,
// and so uses the standard library alone.
package account

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// User is a line of a passwd file.
type User struct {
	Name        string
	UID, GID    uint32
	Home, Shell string
}

// Group is a line of a group file.
type Group struct {
	Name    string
	GID     uint32
	Members []string
}

// DB is the accounts of an image.
type DB struct {
	Users  []User
	Groups []Group
}

// Parse takes the text of both files. It skips the lines that it cannot read, as the C library does.
func Parse(passwd, group string) DB {
	var db DB

	// name:password:uid:gid:comment:home:shell
	for line := range strings.Lines(passwd) {
		f := fields(line)
		uid, validUID := ID(f[2])
		gid, validGID := ID(f[3])
		if validUID && validGID {
			db.Users = append(db.Users, User{Name: f[0], UID: uid, GID: gid, Home: f[5], Shell: f[6]})
		}
	}

	// name:password:gid:member,member
	for line := range strings.Lines(group) {
		f := fields(line)
		if gid, valid := ID(f[2]); valid {
			members := strings.FieldsFunc(f[3], func(r rune) bool { return r == ',' })
			db.Groups = append(db.Groups, Group{Name: f[0], GID: gid, Members: members})
		}
	}
	return db
}

// fields splits a line. The fields that it lacks are empty, as are all those of a comment.
func fields(line string) [7]string {
	var f [7]string

	line = strings.TrimSpace(line)
	if !strings.HasPrefix(line, "#") {
		copy(f[:], strings.Split(line, ":"))
	}
	return f
}

// ID reads a numeric user or group.
func ID(text string) (uint32, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	return uint32(id), err == nil
}

// User finds the first user with that name or number. For a number that no user has, the result still has that UID.
func (db DB) User(key string) (User, bool) {
	id, numeric := ID(key)
	for _, u := range db.Users {
		if numeric && u.UID == id || !numeric && u.Name == key {
			return u, true
		}
	}
	return User{UID: id}, false
}

// Group finds the first group with that name or number. For a number that no group has, the result still has that GID.
func (db DB) Group(key string) (Group, bool) {
	id, numeric := ID(key)
	for _, g := range db.Groups {
		if numeric && g.GID == id || !numeric && g.Name == key {
			return g, true
		}
	}
	return Group{GID: id}, false
}

// Identity is who a process runs as.
type Identity struct {
	UID, GID uint32
	Groups   []uint32 // GID among them
	Home     string
}

// Resolve reads "user" or "user:group", by name or number. The empty string is root.
func (db DB) Resolve(spec string) (Identity, error) {
	userKey, groupKey, _ := strings.Cut(spec, ":")
	userKey = cmp.Or(userKey, "0")

	user, userListed := db.User(userKey)
	if !userListed && needsEntry(userKey) {
		return Identity{}, fmt.Errorf("the image's /etc/passwd has no user %q", userKey)
	}
	id := Identity{UID: user.UID, GID: user.GID, Groups: []uint32{user.GID}, Home: cmp.Or(user.Home, "/")}

	// A group that is asked for is the only one.
	if groupKey != "" {
		group, groupListed := db.Group(groupKey)
		if !groupListed && needsEntry(groupKey) {
			return Identity{}, fmt.Errorf("the image's /etc/group has no group %q", groupKey)
		}

		id.GID = group.GID
		id.Groups = []uint32{group.GID}
		return id, nil
	}

	for _, group := range db.Groups {
		if userListed && group.GID != id.GID && slices.Contains(group.Members, user.Name) {
			id.Groups = append(id.Groups, group.GID)
		}
	}
	return id, nil
}

// needsEntry is false for a number, and for root, so that a probe can ask for root in an image built from scratch.
func needsEntry(key string) bool {
	_, numeric := ID(key)
	return !numeric && key != "root"
}
