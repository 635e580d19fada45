package checks

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

type pathCheck struct {
	common
	Paths        []pattern    `yaml:"path,required" doc:"Paths or globs that must exist. The last component is not followed."`
	Type         string       `yaml:"type" enum:"file dir symlink char block fifo"`
	Owner        owner        `yaml:"owner" doc:"user:group, user or :group. Names come from the image's own files."`
	Mode         *mode        `yaml:"mode" doc:"All twelve bits, in octal."`
	Size         *sizeRange   `yaml:"size" doc:"An exact size, or {min, max}."`
	Target       string       `yaml:"target" doc:"A symlink's text."`
	SHA256       checksum     `yaml:"sha256" doc:"The digest of a file's content."`
	Capabilities []capability `yaml:"capabilities" doc:"The exact file capabilities that are permitted. [] stands for none."`
}

type checksum string

func (c *checksum) UnmarshalText(text []byte) error {
	*c = checksum(strings.ToLower(strings.TrimPrefix(string(text), "sha256:")))
	if sum, err := hex.DecodeString(string(*c)); err != nil || len(sum) != sha256.Size {
		return fmt.Errorf("%q is not 64 hexadecimal digits", text)
	}
	return nil
}

type bounds struct {
	Min *byteCount `yaml:"min"`
	Max *byteCount `yaml:"max"`
}

func (b *bounds) Validate() error {
	if b.Min == nil && b.Max == nil {
		return errors.New("size needs `min` or `max`")
	}
	return nil
}

type sizeRange struct{ bounds bounds }

func (s *sizeRange) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n.Kind == yamlfile.Map {
		d.Decode(key, n, &s.bounds)
		return
	}
	d.Decode(key, n, &s.bounds.Min)
	s.bounds.Max = s.bounds.Min
}

func (*sizeRange) Schema() yamlfile.Schema {
	return yamlfile.OneOf(yamlfile.AnyScalar(), yamlfile.SchemaOf(bounds{}))
}

// unmet gives the bound that a size breaks, or "".
func (b bounds) unmet(size byteCount) string {
	switch {
	case b.Min == b.Max && size != *b.Min:
		return "a size of " + b.Min.String()
	case b.Min != nil && size < *b.Min:
		return "at least " + b.Min.String()
	case b.Max != nil && size > *b.Max:
		return "at most " + b.Max.String()
	}
	return ""
}

func (c *pathCheck) subject() string { return list(c.Paths) }

func (c *pathCheck) Validate() error {
	file := c.Size != nil || c.SHA256 != ""
	if file && c.Target != "" || file && cmp.Or(c.Type, "file") != "file" || c.Target != "" && cmp.Or(c.Type, "symlink") != "symlink" {
		return errors.New("`size` and `sha256` are for a file, and `target` for a symlink; for a folder's size, use `tree`")
	}
	if file {
		c.Type = "file"
	} else if c.Target != "" {
		c.Type = "symlink"
	}
	if slices.Contains(c.Capabilities, -1) {
		return errors.New("capabilities must be listed by name")
	}
	return needs("path", len(c.Paths))
}

func (c *pathCheck) evaluate(e *evaluation) error {
	testOwner, err := e.ownerTest(c.Owner)
	if err != nil {
		return err
	}
	for _, p := range c.Paths {
		for _, f := range e.find(p, "it to exist") {
			if c.Type != "" && f.Type.String() != c.Type {
				e.blame(f, "type "+c.Type, describe(f))
				continue
			}
			testOwner(f)
			c.test(e, f)
		}
	}
	return nil
}

func (c *pathCheck) test(e *evaluation, f *index.File) {
	if c.Mode != nil && mode(f.Mode) != *c.Mode {
		e.blame(f, "mode "+c.Mode.String(), mode(f.Mode).String())
	}
	if c.Size != nil {
		if bound := c.Size.bounds.unmet(byteCount(f.Size)); bound != "" {
			e.blame(f, bound, byteCount(f.Size).String())
		}
	}
	if c.Target != "" && f.More().Link != c.Target {
		e.blame(f, "a symlink to "+c.Target, describe(f))
	}
	if c.Capabilities != nil {
		var want uint64
		for _, n := range c.Capabilities {
			want |= 1 << n
		}
		if have := permitted(f.More().Xattrs["security.capability"]); have != want {
			e.blame(f, "capabilities "+capabilityNames(want), capabilityNames(have))
		}
	}
	if c.SHA256 != "" {
		hash := sha256.New()
		e.stream(f, func() io.WriteCloser { return closer{hash, func() {}} })
		e.then(func() {
			if sum := hex.EncodeToString(hash.Sum(nil)); sum != string(c.SHA256) {
				e.blame(f, "sha256 "+string(c.SHA256), sum)
			}
		})
	}
}

// permitted reads the kernel's vfs_cap_data: a header, then a permitted and an inheritable word for each 32 capabilities.
func permitted(xattr string) uint64 {
	var data [16]byte
	copy(data[:], xattr)
	return uint64(binary.LittleEndian.Uint32(data[4:])) | uint64(binary.LittleEndian.Uint32(data[12:]))<<32
}

func capabilityNames(set uint64) string {
	var names []string
	for n := range 64 {
		if set&(1<<n) != 0 && n < len(helper.Capabilities) {
			names = append(names, helper.Capabilities[n])
		} else if set&(1<<n) != 0 {
			names = append(names, fmt.Sprint(n))
		}
	}
	return "[" + list(names) + "]"
}
