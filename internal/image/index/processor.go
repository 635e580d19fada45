package index

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
)

// Processor is what an ELF file was built for. The zero value stands for a file of another format.
type Processor struct {
	Machine elf.Machine
	Class   elf.Class
	Data    elf.Data
}

// processorBytes is how far into an ELF header its machine lies: after the identification and the file's type.
const processorBytes = elf.EI_NIDENT + 4

// ProcessorOf reads the start of a file.
func ProcessorOf(head []byte) Processor {
	if len(head) < processorBytes || !bytes.HasPrefix(head, []byte(elf.ELFMAG)) {
		return Processor{}
	}

	p := Processor{Class: elf.Class(head[elf.EI_CLASS]), Data: elf.Data(head[elf.EI_DATA])}
	p.Machine = elf.Machine(p.ByteOrder().Uint16(head[processorBytes-2:]))
	return p
}

// ReadProcessor reads as much of a file as ProcessorOf needs.
func ReadProcessor(content io.Reader) (Processor, error) {
	head, err := io.ReadAll(io.LimitReader(content, processorBytes))
	return ProcessorOf(head), err
}

// peekProcessor notes the processor of an executable, and gives a reader of its whole content again.
func (e *Entry) peekProcessor(content io.Reader) (io.Reader, error) {
	if e.Mode&0o111 == 0 {
		return content, nil
	}

	var head bytes.Buffer
	processor, err := ReadProcessor(io.TeeReader(content, &head))
	e.Processor, e.Peeked = processor, true
	return io.MultiReader(&head, content), err
}

// IsELF is false for the zero value.
func (p Processor) IsELF() bool { return p != Processor{} }

// ByteOrder is that of the numbers in the file.
func (p Processor) ByteOrder() binary.ByteOrder {
	if p.Data == elf.ELFDATA2MSB {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

var architectures = map[Processor]string{
	{elf.EM_386, elf.ELFCLASS32, elf.ELFDATA2LSB}:       "386",
	{elf.EM_X86_64, elf.ELFCLASS64, elf.ELFDATA2LSB}:    "amd64",
	{elf.EM_ARM, elf.ELFCLASS32, elf.ELFDATA2LSB}:       "arm",
	{elf.EM_AARCH64, elf.ELFCLASS64, elf.ELFDATA2LSB}:   "arm64",
	{elf.EM_LOONGARCH, elf.ELFCLASS64, elf.ELFDATA2LSB}: "loong64",
	{elf.EM_MIPS, elf.ELFCLASS32, elf.ELFDATA2MSB}:      "mips",
	{elf.EM_MIPS, elf.ELFCLASS32, elf.ELFDATA2LSB}:      "mipsle",
	{elf.EM_MIPS, elf.ELFCLASS64, elf.ELFDATA2MSB}:      "mips64",
	{elf.EM_MIPS, elf.ELFCLASS64, elf.ELFDATA2LSB}:      "mips64le",
	{elf.EM_PPC64, elf.ELFCLASS64, elf.ELFDATA2MSB}:     "ppc64",
	{elf.EM_PPC64, elf.ELFCLASS64, elf.ELFDATA2LSB}:     "ppc64le",
	{elf.EM_RISCV, elf.ELFCLASS64, elf.ELFDATA2LSB}:     "riscv64",
	{elf.EM_S390, elf.ELFCLASS64, elf.ELFDATA2MSB}:      "s390x",
}

// Architecture gives the name that an image's platform has for the processor, such as arm64.
func (p Processor) Architecture() string {
	if name, ok := architectures[p]; ok {
		return name
	}
	return fmt.Sprintf("%s (%s-bit)", strings.TrimPrefix(p.Machine.String(), "EM_"), strings.TrimPrefix(p.Class.String(), "ELFCLASS"))
}
