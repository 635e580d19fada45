package contract

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// pathCheck says that paths exist in the final view, and what they are.
type pathCheck struct {
	common
	Paths        []pattern                  `yaml:"path,required" doc:"Paths or globs that must exist. The last component is not followed."`
	Type         oneOf[fileType]            `yaml:"type" doc:"What each must be."`
	Owner        oneOf[owner]               `yaml:"owner" doc:"user:group, user or :group. Names come from the image's own files."`
	Mode         oneOf[mode]                `yaml:"mode" doc:"All twelve bits, in octal."`
	Size         oneOf[interval[byteCount]] `yaml:"size" doc:"An exact size, or {min, max}."`
	Target       oneOf[nonEmpty]            `yaml:"target" doc:"A symlink's text."`
	SHA256       oneOf[checksum]            `yaml:"sha256" doc:"The digest of a file's content."`
	Capabilities oneOf[[]capability]        `yaml:"capabilities" doc:"The exact file capabilities that are permitted. [] stands for none."`
}

type fileType string

var fileTypes = []string{"file", "dir", "symlink", "char", "block", "fifo", "socket"}

func (t *fileType) UnmarshalText(text []byte) error {
	*t = fileType(text)
	if !slices.Contains(fileTypes, string(text)) {
		return fmt.Errorf("unknown value %q (%s)", text, problem.Hint(string(text), fileTypes))
	}
	return nil
}

func (*fileType) Schema() yamlfile.Schema { return yamlfile.Schema{"enum": fileTypes} }

// checksum is a SHA-256 in lower-case hexadecimal.
type checksum string

func (c *checksum) UnmarshalText(text []byte) error {
	*c = checksum(strings.ToLower(strings.TrimPrefix(string(text), "sha256:")))
	if sum, err := hex.DecodeString(string(*c)); err != nil || len(sum) != sha256.Size {
		return fmt.Errorf("%q is not 64 hexadecimal digits", text)
	}
	return nil
}

func (c *pathCheck) subject() string { return list(c.Paths) }

func (c *pathCheck) Validate() error {
	if c.Size != nil || c.SHA256 != nil {
		if err := c.narrowTo("file"); err != nil {
			return err
		}
	}
	if c.Target != nil {
		if err := c.narrowTo("symlink"); err != nil {
			return err
		}
	}

	if slices.Contains(slices.Concat(c.Capabilities...), allCapabilities) {
		return errors.New("capabilities must be listed by name")
	}
	return needs("path", len(c.Paths))
}

// narrowTo sets the type that a rule implies. It is a mistake if the check allows another.
func (c *pathCheck) narrowTo(implied fileType) error {
	if slices.ContainsFunc(c.Type, func(t fileType) bool { return t != implied }) {
		return errors.New("`size` and `sha256` are for a file, and `target` for a symlink; for a folder's size, use `tree`")
	}
	c.Type = oneOf[fileType]{implied}
	return nil
}

func (c *pathCheck) evaluate(e *evaluation) error {
	testOwner, err := e.ownerTest(c.Owner)
	if err != nil {
		return err
	}

	var files []*index.File
	for _, p := range c.Paths {
		files = append(files, e.find(p, "it to exist")...)
	}

	for _, f := range files {
		if !is(c.Type, fileType(f.Type.String())) {
			e.blame(f, "type "+c.Type.String(), describe(f))
			continue
		}
		testOwner(f)
		c.testAttributes(e, f)
		c.testChecksum(e, f)
	}

	switch len(files) {
	case 0:
		e.saw("%s in the final view, none matched", units.Count(e.paths().Final, "path"))
	case 1:
		e.saw("%s", c.summarize(files[0]))
	default:
		e.saw("%s, of which %s", units.Count(len(files), "path"), c.summarize(files[0]))
	}
	return nil
}

// summarize gives "/bin/su is a file of 72.0 kB with mode 4755 and owner 0:0".
func (c *pathCheck) summarize(f *index.File) string {
	what := describe(f)
	if f.Type == index.Regular {
		what += " of " + units.Bytes(f.Size)
	}
	if c.SHA256 != nil {
		what += ", hashed,"
	}

	text := fmt.Sprintf("%s is %s with mode %s and owner %d:%d", f.Node.Path(), what, mode(f.Mode), f.UID, f.GID)
	if c.Capabilities != nil {
		text += ", and capabilities " + capabilityNames(permitted(f))
	}
	return text
}

func (c *pathCheck) testAttributes(e *evaluation, f *index.File) {
	if !is(c.Mode, mode(f.Mode)) {
		e.blame(f, "mode "+c.Mode.String(), mode(f.Mode).String())
	}
	if !is(c.Target, nonEmpty(f.More().Link)) {
		e.blame(f, "a symlink to "+c.Target.String(), describe(f))
	}

	size := byteCount(f.Size)
	unmet := func(want interval[byteCount]) string { return want.unmet(size) }
	if !c.Size.allows(func(want interval[byteCount]) bool { return unmet(want) == "" }) {
		e.blame(f, c.Size.join(unmet), size.String())
	}

	wanted := convert(c.Capabilities, func(listed []capability) string {
		var set uint64
		for _, n := range listed {
			set |= 1 << n
		}
		return capabilityNames(set)
	})
	if have := capabilityNames(permitted(f)); !is(wanted, have) {
		e.blame(f, "capabilities "+wanted.String(), have)
	}
}

func (c *pathCheck) testChecksum(e *evaluation, f *index.File) {
	if c.SHA256 == nil {
		return
	}

	hash := sha256.New()
	e.stream(f, func() io.WriteCloser { return writeCloser{hash, func() {}} })
	e.then(func() {
		if sum := hex.EncodeToString(hash.Sum(nil)); !is(c.SHA256, checksum(sum)) {
			e.blame(f, "sha256 "+c.SHA256.String(), sum)
		}
	})
}

// permitted reads the kernel's vfs_cap_data: a header, then a permitted and an inheritable word for each 32 capabilities.
func permitted(f *index.File) uint64 {
	var data [16]byte
	copy(data[:], f.More().Xattrs["security.capability"])
	return uint64(binary.LittleEndian.Uint32(data[4:])) | uint64(binary.LittleEndian.Uint32(data[12:]))<<32
}

func capabilityNames(set uint64) string {
	var names []string
	for n := range 64 {
		if set&(1<<n) == 0 {
			continue
		}

		if n < len(helper.Capabilities) {
			names = append(names, helper.Capabilities[n])
		} else {
			names = append(names, fmt.Sprint(n))
		}
	}
	return "[" + list(names) + "]"
}
