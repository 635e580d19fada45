package index

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"
)

// A scan keeps a digest of the few files that most checks ask about, so that account and package checks need no second
// pass over the layers. For a package database, the digest has a line of "name<TAB>version" for each package.

// MaxDigested is the size of the largest file that a scan digests.
const MaxDigested = 32 << 20

// Ecosystem names the package manager whose records are at p, or gives "".
func Ecosystem(p string) string {
	dir, base := path.Dir(p), path.Base(p)
	switch {
	case p == "/var/lib/dpkg/status", dir == "/var/lib/dpkg/status.d" && !strings.HasSuffix(base, ".md5sums"):
		return "dpkg"
	case p == "/lib/apk/db/installed", p == "/usr/lib/apk/db/installed":
		return "apk"
	case base == "package.json" && isNodeModule(dir):
		return "npm"
	case base == "METADATA" && strings.HasSuffix(dir, ".dist-info"), base == "PKG-INFO" && strings.HasSuffix(dir, ".egg-info"),
		strings.HasSuffix(base, ".egg-info"):
		return "python"
	}
	return ""
}

func isNodeModule(dir string) bool {
	parent := path.Dir(dir)
	if strings.HasPrefix(path.Base(parent), "@") {
		parent = path.Dir(parent)
	}
	return path.Base(parent) == "node_modules"
}

var digesters = map[string]func([]byte) string{"dpkg": dpkgPackages, "apk": apkPackages, "npm": npmPackage, "python": pythonPackage}

func digester(e *Entry) func([]byte) string {
	if e.Size > MaxDigested {
		return nil
	}
	if e.Path == "/etc/passwd" || e.Path == "/etc/group" {
		return func(data []byte) string { return string(data) }
	}
	return digesters[Ecosystem(e.Path)]
}

// PackageRecords digests the content of a file for which Ecosystem gives a name.
func PackageRecords(ecosystem string, data []byte) string { return digesters[ecosystem](data) }

func dpkgPackages(data []byte) string {
	var out strings.Builder
	for stanza := range bytes.SplitSeq(data, []byte("\n\n")) {
		// A removed package keeps its stanza while its configuration files remain. Distroless images give no status.
		if status := field(stanza, "Status:"); !strings.HasSuffix(status, " config-files") && !strings.HasSuffix(status, " not-installed") {
			out.WriteString(record(field(stanza, "Package:"), field(stanza, "Version:")))
		}
	}
	return out.String()
}

func apkPackages(data []byte) string {
	var out strings.Builder
	for stanza := range bytes.SplitSeq(data, []byte("\n\n")) {
		out.WriteString(record(field(stanza, "P:"), field(stanza, "V:")))
	}
	return out.String()
}

func npmPackage(data []byte) string {
	var p struct{ Name, Version string }
	if json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &p) != nil {
		return ""
	}
	return record(p.Name, p.Version)
}

func pythonPackage(data []byte) string {
	return record(field(data, "Name:"), field(data, "Version:"))
}

func field(stanza []byte, key string) string {
	for line := range bytes.Lines(stanza) {
		if value, ok := bytes.CutPrefix(line, []byte(key)); ok {
			return string(bytes.TrimSpace(value))
		}
	}
	return ""
}

func record(name, version string) string {
	if name == "" || strings.ContainsAny(name+version, "\t\n") {
		return ""
	}
	return name + "\t" + version + "\n"
}
