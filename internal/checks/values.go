package checks

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/account"
	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// pattern is an absolute path or glob.
type pattern string

func (p *pattern) UnmarshalText(text []byte) error {
	s := string(text)
	if strings.HasPrefix(s, "**") {
		s = "/" + s
	}
	if !path.IsAbs(s) {
		return fmt.Errorf("%q is not an absolute path; start it with /, or with **/ to match in any folder", s)
	}
	// As one path, it would be absent from every image.
	if strings.Contains(s, " /") {
		return fmt.Errorf("%q looks like several paths; write a list as [/a, /b], or a ? for a space that ends a name", s)
	}
	if err := index.CheckGlob(s); err != nil {
		return err
	}
	*p = pattern(path.Clean(s))
	return nil
}

func list[T ~string](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, ", ")
}

// nodeSet is some paths, each with all that is beneath it.
type nodeSet map[*index.Node]bool

func (e *evaluation) nodes(patterns []pattern) nodeSet {
	set := nodeSet{}
	for _, p := range patterns {
		for _, n := range e.tree.GlobHistory(string(p)) {
			set[n] = true
		}
	}
	return set
}

func (s nodeSet) covers(n *index.Node) bool {
	for ; n != nil && len(s) > 0; n = n.Parent() {
		if s[n] {
			return true
		}
	}
	return false
}

// mode is always octal, however YAML would read the number.
type mode uint16

func (m *mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(strings.TrimPrefix(string(text), "0o"), 8, 12)
	if err != nil {
		return fmt.Errorf("%q is not an octal mode like 0644 or 2770", text)
	}
	*m = mode(bits)
	return nil
}

func (m mode) String() string { return fmt.Sprintf("%04o", uint16(m)) }

type byteCount int64

func (b *byteCount) UnmarshalText(text []byte) error {
	n, err := units.ParseBytes(string(text))
	*b = byteCount(n)
	return err
}

func (b byteCount) String() string { return units.Exact(int64(b)) }

type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a time like 30s or 2m", text)
	}
	*d = duration(parsed)
	return nil
}

func (d duration) orDefault() time.Duration { return cmp.Or(time.Duration(d), time.Minute) }

type regex struct{ *regexp.Regexp }

func (r *regex) UnmarshalText(text []byte) (err error) {
	if r.Regexp, err = regexp.Compile(string(text)); err != nil {
		return fmt.Errorf("%w; patterns are in RE2 syntax", err)
	}
	return nil
}

// capability is a Linux capability by its number, or -1 for all.
type capability int

func (c *capability) UnmarshalText(text []byte) error {
	if *c = capability(helper.Capability(string(text))); *c < 0 && !strings.EqualFold(string(text), "all") {
		return fmt.Errorf("%q is not a capability like net_raw or CAP_NET_RAW", text)
	}
	return nil
}

// argv is a list even when it has one item, since a lone string would look like a shell command.
type argv []string

func (a *argv) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n.Kind == yamlfile.Scalar {
		d.Errorf(n.Line, "%s takes a list such as [node, --version]; for a shell, write [sh, -c, %q]", key, n.Text)
		return
	}
	d.Decode(key, n, (*[]string)(a))
}

func (*argv) Schema() yamlfile.Schema {
	return yamlfile.Schema{"type": "array", "items": yamlfile.AnyScalar()}
}

// owner is "user", "user:group" or ":group", by name or number.
type owner string

func (o *owner) UnmarshalText(text []byte) error {
	if *o = owner(text); strings.Trim(string(text), ":") == "" || strings.Count(string(text), ":") > 1 {
		return errors.New("write it as user:group, user or :group, by name or number")
	}
	return nil
}

// ownerTest gives a function that reports a file with another owner.
func (e *evaluation) ownerTest(o owner) (func(*index.File), error) {
	if o == "" {
		return func(*index.File) {}, nil
	}
	db, err := e.accounts()
	if err != nil {
		return nil, err
	}
	user, group, _ := strings.Cut(string(o), ":")
	id, err := db.Resolve(string(o))
	if err != nil {
		return nil, fmt.Errorf("%w; correct the owner, or give a number", err)
	}
	return func(f *index.File) {
		if user != "" && f.UID != id.UID || group != "" && f.GID != id.GID {
			e.blame(f, "owner "+string(o), ownerOf(db, f))
		}
	}, nil
}

func ownerOf(db account.DB, f *index.File) string {
	uid, gid := fmt.Sprint(f.UID), fmt.Sprint(f.GID)
	u, _ := db.User(uid)
	g, _ := db.Group(gid)
	return cmp.Or(u.Name, uid) + ":" + cmp.Or(g.Name, gid)
}
