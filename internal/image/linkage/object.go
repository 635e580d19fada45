package linkage

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/limits"
)

// Object is what the loader reads of an ELF file.
type Object struct {
	// Processor is zero for a file of another format.
	Processor index.Processor
	// Damage says why the rest could not be read.
	Damage error

	Interpreter string
	Needed      []string
	soname      string
	rpath       []string
	runpath     []string
}

// Static reports whether the file runs with no other. A position-independent static program is one too.
func (o *Object) Static() bool { return o.Interpreter == "" && len(o.Needed) == 0 }

// source gives a part of a file.
type source interface {
	part(offset, length uint64) ([]byte, error)
}

// parse reads the program headers, as the loader does. Package debug/elf would start with the section headers, which
// lie at the far end of a file that can only be read forwards, and which a stripped file may lack.
func parse(file source, size int64) (*Object, error) {
	head, err := file.part(0, uint64(min(size, int64(binary.Size(elf.Header64{})))))
	if err != nil {
		return nil, err
	}

	p := parser{file: file, object: &Object{Processor: index.ProcessorOf(head)}}
	if !p.object.Processor.IsELF() {
		return p.object, nil
	}

	err = p.readProgram(head)
	if errors.Is(err, errDamaged) {
		p.object.Damage = err
		return p.object, nil
	}
	return p.object, err
}

var errDamaged = errors.New("a truncated or damaged ELF file")

type parser struct {
	object   *Object
	file     source
	segments []elf.Prog64
}

func (p *parser) is64Bit() bool { return p.object.Processor.Class == elf.ELFCLASS64 }

func (p *parser) decode(data []byte, v any) error {
	if _, err := binary.Decode(data, p.object.Processor.ByteOrder(), v); err != nil {
		return errDamaged
	}
	return nil
}

func (p *parser) readProgram(head []byte) error {
	if err := p.readSegments(head); err != nil {
		return err
	}

	for _, s := range p.segments {
		// The kernel maps what is there, so a file that was cut short fails only once it runs.
		if elf.ProgType(s.Type) == elf.PT_LOAD && s.Filesz > 0 {
			if _, err := p.file.part(s.Off+s.Filesz, 0); err != nil {
				return err
			}
		}
	}

	interpreter, err := p.segment(elf.PT_INTERP)
	if err != nil {
		return err
	}
	p.object.Interpreter = cString(interpreter)

	dynamic, err := p.segment(elf.PT_DYNAMIC)
	if err != nil {
		return err
	}
	return p.readNames(p.dynamicEntries(dynamic))
}

func (p *parser) readSegments(head []byte) error {
	header, err := p.decodeHeader(head)
	if err != nil {
		return err
	}
	if header.Phnum == 0 {
		return fmt.Errorf("%w, or one that is not linked yet", errDamaged)
	}

	table, err := p.file.part(header.Phoff, uint64(header.Phentsize)*uint64(header.Phnum))
	if err != nil {
		return err
	}

	p.segments = make([]elf.Prog64, header.Phnum)
	for i := range p.segments {
		p.segments[i], err = p.decodeSegment(table[i*int(header.Phentsize):])
		if err != nil {
			return err
		}
	}
	return nil
}

// decodeHeader gives a 32-bit header in the 64-bit form, as far as it is needed. So does decodeSegment.
func (p *parser) decodeHeader(head []byte) (elf.Header64, error) {
	if p.is64Bit() {
		var wide elf.Header64
		err := p.decode(head, &wide)
		return wide, err
	}

	var narrow elf.Header32
	err := p.decode(head, &narrow)
	return elf.Header64{Phoff: uint64(narrow.Phoff), Phentsize: narrow.Phentsize, Phnum: narrow.Phnum}, err
}

func (p *parser) decodeSegment(entry []byte) (elf.Prog64, error) {
	if p.is64Bit() {
		var wide elf.Prog64
		err := p.decode(entry, &wide)
		return wide, err
	}

	var narrow elf.Prog32
	err := p.decode(entry, &narrow)
	return elf.Prog64{Type: narrow.Type, Off: uint64(narrow.Off), Vaddr: uint64(narrow.Vaddr), Filesz: uint64(narrow.Filesz)}, err
}

// segment gives nil if the file has none of that type.
func (p *parser) segment(kind elf.ProgType) ([]byte, error) {
	for _, s := range p.segments {
		if elf.ProgType(s.Type) == kind {
			return p.file.part(s.Off, s.Filesz)
		}
	}
	return nil, nil
}

func (p *parser) dynamicEntries(table []byte) map[elf.DynTag][]uint64 {
	order := p.object.Processor.ByteOrder()
	width := 4
	word := func(data []byte) uint64 { return uint64(order.Uint32(data)) }
	if p.is64Bit() {
		width = 8
		word = order.Uint64
	}

	// Each entry is two words: a tag and its value.
	entries := map[elf.DynTag][]uint64{}
	for ; len(table) >= 2*width && word(table) != uint64(elf.DT_NULL); table = table[2*width:] {
		tag := elf.DynTag(word(table))
		entries[tag] = append(entries[tag], word(table[width:]))
	}
	return entries
}

// readNames reads the part of the string table that holds the names of libraries and folders. The rest, which names
// every symbol, can be large.
func (p *parser) readNames(entries map[elf.DynTag][]uint64) error {
	offsets := slices.Concat(entries[elf.DT_NEEDED], entries[elf.DT_SONAME], entries[elf.DT_RPATH], entries[elf.DT_RUNPATH])
	if len(offsets) == 0 {
		return nil
	}
	if entries[elf.DT_STRTAB] == nil || entries[elf.DT_STRSZ] == nil {
		return errDamaged
	}

	table, ok := p.fileOffset(entries[elf.DT_STRTAB][0])
	size := entries[elf.DT_STRSZ][0]
	first, last := slices.Min(offsets), slices.Max(offsets)
	if !ok || last >= size {
		return errDamaged
	}

	// A list of folders can be longer than one path.
	const longestName = 16 * limits.PathLength
	text, err := p.file.part(table+first, last-first+min(size-last, longestName))
	if err != nil {
		return err
	}

	names := func(tag elf.DynTag) []string {
		var all []string
		for _, offset := range entries[tag] {
			all = append(all, cString(text[offset-first:]))
		}
		return all
	}
	p.object.Needed = names(elf.DT_NEEDED)
	p.object.soname = strings.Join(names(elf.DT_SONAME), "")
	p.object.rpath = splitFolders(strings.Join(names(elf.DT_RPATH), ":"))
	p.object.runpath = splitFolders(strings.Join(names(elf.DT_RUNPATH), ":"))
	return nil
}

// fileOffset finds where in the file an address of the loaded program lies.
func (p *parser) fileOffset(address uint64) (uint64, bool) {
	for _, s := range p.segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && address >= s.Vaddr && address-s.Vaddr < s.Filesz {
			return s.Off + address - s.Vaddr, true
		}
	}
	return 0, false
}

func cString(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}

func splitFolders(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ':' || r == '\n' })
}
