// Package account reads passwd and group files, and resolves users as container runtimes do. It is part of the helper,
// and so uses the standard library alone.
package account

import (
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

// Parse skips the lines that it cannot read, as the C library does.
func Parse(passwd, group string) DB {
	var db DB
	for line := range strings.Lines(passwd) {
		f := fields(line)
		uid, okUID := ID(f[2])
		gid, okGID := ID(f[3])
		if okUID && okGID {
			db.Users = append(db.Users, User{f[0], uid, gid, f[5], f[6]})
		}
	}
	for line := range strings.Lines(group) {
		f := fields(line)
		if gid, ok := ID(f[2]); ok {
			db.Groups = append(db.Groups, Group{f[0], gid, strings.FieldsFunc(f[3], func(r rune) bool { return r == ',' })})
		}
	}
	return db
}

func fields(line string) (f [7]string) {
	if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") {
		copy(f[:], strings.Split(line, ":"))
	}
	return f
}

// ID reads a numeric user or group.
func ID(text string) (uint32, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	return uint32(id), err == nil
}

// User finds the first user with that name or number.
func (db DB) User(key string) (User, bool) {
	id, numeric := ID(key)
	for _, u := range db.Users {
		if numeric && u.UID == id || !numeric && u.Name == key {
			return u, true
		}
	}
	return User{UID: id}, false
}

// Group finds the first group with that name or number.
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
	name, group, _ := strings.Cut(spec, ":")
	if name == "" {
		name = "0"
	}
	u, known := db.User(name)
	// Root needs no passwd file, so that a probe can ask for it in an image built from scratch.
	if _, numeric := ID(name); !known && !numeric && name != "root" {
		return Identity{}, fmt.Errorf("the image's /etc/passwd has no user %q", name)
	}
	id := Identity{UID: u.UID, GID: u.GID, Home: u.Home}
	if id.Home == "" {
		id.Home = "/"
	}
	if group != "" {
		g, known := db.Group(group)
		if _, numeric := ID(group); !known && !numeric && group != "root" {
			return Identity{}, fmt.Errorf("the image's /etc/group has no group %q", group)
		}
		id.GID, id.Groups = g.GID, []uint32{g.GID}
		return id, nil
	}
	id.Groups = []uint32{id.GID}
	for _, g := range db.Groups {
		if known && g.GID != id.GID && slices.Contains(g.Members, u.Name) {
			id.Groups = append(id.Groups, g.GID)
		}
	}
	return id, nil
}
