package imagetest

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
)

// ELF describes a 64-bit program or library that has all that a loader reads, and no code.
type ELF struct {
	Machine        elf.Machine // the default is x86-64
	Interpreter    string
	Needed         []string
	RPath, RunPath string
	// Gap is the number of bytes between the headers and the names, to put those far into the file.
	Gap int
}

// At gives the file as an executable.
func (e ELF) At(name string) Entry { return File(name, string(e.Bytes())).Mode(0o755) }

// Bytes lays the file out as linkers do: headers, names, and the dynamic table that points back at them.
func (e ELF) Bytes() []byte {
	const address, segments = 0x400000, 3
	headerSize, segmentSize := binary.Size(elf.Header64{}), binary.Size(elf.Prog64{})
	namesAt := uint64(headerSize + segments*segmentSize + e.Gap)

	names := []byte(e.Interpreter + "\x00")
	var dynamic []elf.Dyn64
	add := func(tag elf.DynTag, name string) {
		if name != "" {
			dynamic = append(dynamic, elf.Dyn64{Tag: int64(tag), Val: uint64(len(names))})
			names = append(names, name+"\x00"...)
		}
	}
	for _, library := range e.Needed {
		add(elf.DT_NEEDED, library)
	}
	add(elf.DT_RPATH, e.RPath)
	add(elf.DT_RUNPATH, e.RunPath)
	dynamic = append(dynamic,
		elf.Dyn64{Tag: int64(elf.DT_STRTAB), Val: address + namesAt},
		elf.Dyn64{Tag: int64(elf.DT_STRSZ), Val: uint64(len(names))},
		elf.Dyn64{},
	)

	dynamicAt, dynamicSize := namesAt+uint64(len(names)), uint64(binary.Size(dynamic))
	table := [segments]elf.Prog64{
		{Type: uint32(elf.PT_LOAD), Vaddr: address, Filesz: dynamicAt + dynamicSize},
		{Type: uint32(elf.PT_DYNAMIC), Off: dynamicAt, Filesz: dynamicSize},
	}
	if e.Interpreter != "" {
		table[2] = elf.Prog64{Type: uint32(elf.PT_INTERP), Off: namesAt, Filesz: uint64(len(e.Interpreter) + 1)}
	}

	header := elf.Header64{
		Ident:   [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:    uint16(elf.ET_DYN),
		Machine: uint16(cmp.Or(e.Machine, elf.EM_X86_64)),
		Version: uint32(elf.EV_CURRENT),
		Phoff:   uint64(headerSize), Ehsize: uint16(headerSize), Phentsize: uint16(segmentSize), Phnum: segments,
	}

	var file bytes.Buffer
	for _, part := range []any{header, table, make([]byte, e.Gap), names, dynamic} {
		must(binary.Write(&file, binary.LittleEndian, part))
	}
	return file.Bytes()
}
