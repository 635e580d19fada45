package helper

import (
	"bytes"
	"crypto/sha1"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// trustStores are patterns for the files in which distributions keep what they trust.
var trustStores = []string{
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/ssl/cert.pem",
	"/etc/ssl/ca-bundle.pem",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/certs/java/cacerts",
	"/etc/pki/java/cacerts",
	"/usr/lib/jvm/*/lib/security/cacerts",
	// update-ca-certificates and update-ca-trust read these. So a new CA is known before they have finished.
	"/usr/local/share/ca-certificates/*.crt",
	"/usr/local/share/ca-certificates/*/*.crt",
	"/etc/pki/ca-trust/source/anchors/*",
}

// trustSettings are patterns for the files in which apt, pip, git and cargo may be given a bundle, which our variables
// would outrank.
var trustSettings = []string{
	"/etc/apt/apt.conf", "/etc/apt/apt.conf.d/*",
	"/etc/pip.conf", "/etc/xdg/pip/pip.conf", "$HOME/.pip/pip.conf", "$HOME/.config/pip/pip.conf", "$PIP_CONFIG_FILE", "$VIRTUAL_ENV/pip.conf",
	"/etc/gitconfig", "$HOME/.gitconfig", "$HOME/.config/git/config",
	"$HOME/.cargo/config.toml", "$CARGO_HOME/config.toml",
}

// bundleSetting finds the path in `Acquire::https::CAInfo "PATH";`, `sslCAInfo = PATH` and `cert = PATH`.
const bundleSetting = `(?im)^[^#/\n]*\b(?:cert|(?:ssl)?cainfo)[\s=:"']+(/[^\s"';]+)`

// certificateSources are the files from which a step's certificates come.
type certificateSources struct {
	stores, settings []string // patterns
	named            []string // by variables
	configured       []string // by settings
	state            string   // of all these files, when they were last looked at
}

func newCertificateSources(named []string) *certificateSources {
	s := &certificateSources{stores: slices.Clone(trustStores), named: named}
	for _, pattern := range trustSettings {
		s.settings = append(s.settings, os.ExpandEnv(pattern))
	}
	for _, home := range javaHomes() {
		s.stores = append(s.stores, home+"/lib/security/*cacerts", home+"/jre/lib/security/*cacerts")
	}
	return s
}

func javaHomes() []string {
	var homes []string
	if home := os.Getenv("JAVA_HOME"); home != "" {
		homes = append(homes, home)
	}

	java, err := exec.LookPath("java")
	if err != nil {
		return homes
	}
	if java, err := filepath.EvalSymlinks(java); err == nil {
		homes = append(homes, filepath.Dir(filepath.Dir(java)))
	}
	return homes
}

// changed reports whether a file has come, gone or changed since the last call.
func (s *certificateSources) changed() bool {
	var state strings.Builder
	for _, name := range slices.Concat(s.named, s.configured, glob(s.stores), glob(s.settings)) {
		if info, err := os.Stat(name); err == nil {
			fmt.Fprintln(&state, name, info.Size(), info.ModTime().UnixNano())
		}
	}

	before := s.state
	s.state = state.String()
	return s.state != before
}

// read gives each certificate once, in DER.
func (s *certificateSources) read() [][]byte {
	s.configured = nil
	setting := regexp.MustCompile(bundleSetting)
	for _, name := range glob(s.settings) {
		for _, match := range setting.FindAllSubmatch(readRegular(name), -1) {
			s.configured = append(s.configured, string(match[1]))
		}
	}

	var certificates [][]byte
	seen := map[string]bool{}
	for _, name := range slices.Concat(s.named, s.configured, glob(s.stores)) {
		for _, der := range certificatesIn(readRegular(name)) {
			if !seen[string(der)] {
				seen[string(der)] = true
				certificates = append(certificates, der)
			}
		}
	}
	return certificates
}

func glob(patterns []string) []string {
	var names []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // a variable that spoils a pattern names no file
		names = append(names, matches...)
	}
	return names
}

// readRegular gives nothing for a file that the step's own tools could not read either.
func readRegular(name string) []byte {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := os.ReadFile(name)
	return data
}

// certificatesIn reads a PEM bundle or a Java trust store.
func certificatesIn(data []byte) [][]byte {
	var certificates [][]byte
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, block.Bytes)
		}
	}
	if certificates != nil {
		return certificates
	}

	// A JDK's cacerts is JKS, or PKCS #12 without a password. Both hold each certificate as plain DER, which starts
	// with the tag of a sequence and a length of two bytes.
	const headerSize = 4
	for {
		start := bytes.Index(data, []byte{0x30, 0x82})
		if start < 0 || len(data) < start+headerSize {
			return certificates
		}
		data = data[start:]

		size := min(headerSize+int(binary.BigEndian.Uint16(data[2:])), len(data))
		if _, err := x509.ParseCertificate(data[:size]); err != nil {
			data = data[1:]
			continue
		}
		certificates = append(certificates, data[:size])
		data = data[size:]
	}
}

func pemBundle(certificates [][]byte) []byte {
	var bundle []byte
	for _, der := range certificates {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return bundle
}

// javaTrustStore writes the JKS format, which every version of Java reads without being given a password.
func javaTrustStore(certificates [][]byte) []byte {
	const (
		magic              = 0xfeedfeed
		version            = 2
		trustedCertificate = 2
	)
	order := binary.BigEndian
	appendText := func(data []byte, text string) []byte {
		return append(order.AppendUint16(data, uint16(len(text))), text...)
	}

	// Java refuses a whole store for one damaged certificate.
	certificates = slices.DeleteFunc(slices.Clone(certificates), func(der []byte) bool {
		_, err := x509.ParseCertificate(der)
		return err != nil
	})

	store := order.AppendUint32(nil, magic)
	store = order.AppendUint32(store, version)
	store = order.AppendUint32(store, uint32(len(certificates)))
	for i, der := range certificates {
		store = order.AppendUint32(store, trustedCertificate)
		store = appendText(store, strconv.Itoa(i)) // the alias
		store = order.AppendUint64(store, 0)       // the date
		store = appendText(store, "X.509")
		store = order.AppendUint32(store, uint32(len(der)))
		store = append(store, der...)
	}

	// The checksum covers the usual password in UTF-16, and a phrase that the format fixes.
	var password []byte
	for _, letter := range "changeit" {
		password = order.AppendUint16(password, uint16(letter))
	}
	sum := sha1.Sum(slices.Concat(password, []byte("Mighty Aphrodite"), store))
	return append(store, sum[:]...)
}
