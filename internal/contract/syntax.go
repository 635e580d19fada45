package contract

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/account"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

func list[T ~string](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, ", ")
}

// set gives one text for any order of the same items.
func set[T ~string](items []T) string {
	return "[" + list(slices.Compact(slices.Sorted(slices.Values(items)))) + "]"
}

// needs refuses an empty list, with which a check could not fail.
func needs(key string, count int) error {
	if count == 0 {
		return errors.New(key + " lists nothing, so the check could not fail; add to it, or remove it")
	}
	return nil
}

// needsIfGiven is needs for a list that may be left out.
func needsIfGiven[T any](key string, items []T) error {
	if items == nil {
		return nil
	}
	return needs(key, len(items))
}

// nonEmpty is a text that would otherwise count as not given, and so switch its rule off.
type nonEmpty string

func (t *nonEmpty) UnmarshalText(text []byte) error {
	*t = nonEmpty(text)
	if len(text) == 0 {
		return errors.New("the value is empty; give one, or remove the key")
	}
	return nil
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
		if ids[o], err = db.Resolve(string(o)); err != nil {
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

func ownerOf(db account.DB, f *index.File) string {
	uid, gid := fmt.Sprint(f.UID), fmt.Sprint(f.GID)
	u, _ := db.User(uid)
	g, _ := db.Group(gid)
	return cmp.Or(u.Name, uid) + ":" + cmp.Or(g.Name, gid)
}
