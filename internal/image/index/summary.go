package index

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// A scan keeps a summary of the few files that most checks ask about, in Extra.Digest, so that account and package
// checks need no second pass over the layers. For /etc/passwd and /etc/group, the summary is the whole text. For a
// package manager's records, it has a line of "name<TAB>version" for each package.

// MaxDigested is the size of the largest file that a scan summarises.
const MaxDigested = 32 << 20

// A summariser gives the summary of a file's content. It must not keep the bytes, which the scan uses again.
type summariser func(data []byte) string

var summarisers = map[string]summariser{
	"dpkg":   dpkgPackages,
	"apk":    apkPackages,
	"npm":    npmPackage,
	"python": pythonPackage,
}

// summariserFor gives nil for a file that has no summary.
func summariserFor(e *Entry) summariser {
	if e.Size > MaxDigested {
		return nil
	}
	if e.Path == "/etc/passwd" || e.Path == "/etc/group" {
		return func(data []byte) string { return string(data) }
	}
	return summarisers[Ecosystem(e.Path)]
}

// PackageRecords summarises the content of a file for which Ecosystem gives a name.
func PackageRecords(ecosystem string, data []byte) string { return summarisers[ecosystem](data) }

// Ecosystem names the package manager whose records are at p, or gives "".
func Ecosystem(p string) string {
	dir, base := path.Dir(p), path.Base(p)

	switch {
	case p == "/var/lib/dpkg/status",
		dir == "/var/lib/dpkg/status.d" && !strings.HasSuffix(base, ".md5sums"): // distroless images have a file for each
		return "dpkg"
	case p == "/lib/apk/db/installed", p == "/usr/lib/apk/db/installed":
		return "apk"
	case base == "package.json" && isNodeModule(dir):
		return "npm"
	case base == "METADATA" && strings.HasSuffix(dir, ".dist-info"),
		base == "PKG-INFO" && strings.HasSuffix(dir, ".egg-info"),
		strings.HasSuffix(base, ".egg-info"):
		return "python"
	}
	return ""
}

// isNodeModule is true for node_modules/NAME and node_modules/@SCOPE/NAME.
func isNodeModule(dir string) bool {
	parent := path.Dir(dir)
	if strings.HasPrefix(path.Base(parent), "@") {
		parent = path.Dir(parent)
	}
	return path.Base(parent) == "node_modules"
}

func dpkgPackages(data []byte) string {
	var out strings.Builder
	for stanza := range bytes.SplitSeq(data, []byte("\n\n")) {
		// A removed package keeps its stanza while its configuration files remain. Distroless images give no status.
		status := field(stanza, "Status:")
		if strings.HasSuffix(status, " config-files") || strings.HasSuffix(status, " not-installed") {
			continue
		}
		out.WriteString(record(field(stanza, "Package:"), field(stanza, "Version:")))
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
	var manifest struct{ Name, Version string }
	if DecodePackageJSON(data, &manifest) != nil {
		return ""
	}
	return record(manifest.Name, manifest.Version)
}

// DecodePackageJSON reads a package.json as npm does, which allows it a byte order mark.
func DecodePackageJSON(data []byte, v any) error {
	data, err := unicode.UTF8BOM.NewDecoder().Bytes(data)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

func pythonPackage(data []byte) string {
	return record(field(data, "Name:"), field(data, "Version:"))
}

// field gives the rest of the first line that starts with the key.
func field(stanza []byte, key string) string {
	for line := range bytes.Lines(stanza) {
		if value, ok := bytes.CutPrefix(line, []byte(key)); ok {
			return string(bytes.TrimSpace(value))
		}
	}
	return ""
}

// record gives a package's line of a summary, or "" if it has no name or would break the format.
func record(name, version string) string {
	if name == "" || strings.ContainsAny(name+version, "\t\n") {
		return ""
	}
	return name + "\t" + version + "\n"
}
