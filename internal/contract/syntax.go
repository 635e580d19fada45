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
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// list gives "a, b".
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

// forbidden reports whether a switch was given, as false.
func forbidden(allowed *bool) bool { return allowed != nil && !*allowed }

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

// byteCount is a size, such as 300MB.
type byteCount int64

func (b *byteCount) UnmarshalText(text []byte) error {
	n, err := units.ParseBytes(string(text))
	*b = byteCount(n)
	return err
}

func (b byteCount) String() string { return units.Exact(int64(b)) }

// duration is a time limit. It is 0 if not given.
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

// capability is a Linux capability by its number.
type capability int

// allCapabilities is how `all` is read.
const allCapabilities capability = -1

func (c *capability) UnmarshalText(text []byte) error {
	*c = capability(helper.Capability(string(text)))
	if *c < 0 && !strings.EqualFold(string(text), "all") {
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
