package contract_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/layerproof/layerproof/internal/contract"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

func TestAPackageCheckSaysWhatItRead(t *testing.T) {
	const read = "apk 1, dpkg 1, npm 3 and Python 1 packages read; "
	img := sandbox().Scan(t)

	for check, want := range map[string]string{
		"{package: curl, exists: false}": read + "no curl",
		"{package: [git, ws]}":           read + "git 1:2.47.3-0+deb13u1; ws 8.18.0, ws 7.5.0",
	} {
		assert.Equal(t, want, evaluate(t, img, head+"  - "+check)[0].Evidence)
	}
}

func TestAPackageIsNamedAlone(t *testing.T) {
	for name, want := range map[string]string{
		"curl, wget":     "write a list, as [curl, wget]",
		"curl wget":      "write a list, as [curl, wget]",
		"curl=8.14.1-2":  "write curl, and give any version",
		"curl:amd64":     "write curl,",
		"curl/trixie":    "write curl,",
		"requests>=2":    "write requests,",
		"httpx[socks]":   "write httpx,",
		"@types/node@22": "write @types/node,",
		"/usr/bin/curl":  "is a path",
		"lib[":           "not a valid pattern",
	} {
		_, err := contract.Parse("c.yaml", fmt.Appendf(nil, "%s  - {package: %q, exists: false}", head, name))
		assert.ErrorContains(t, err, want, name)
	}
}

func TestAbsenceIsProvedOnlyByRecords(t *testing.T) {
	ws := npm("app", "ws", "8.18.0")
	dpkg := it.File("var/lib/dpkg/status", "Package: curl\nVersion: 8\n")
	rpm := it.Layer{it.File("usr/lib/sysimage/rpm/rpmdb.sqlite", "SQLite format 3\x00"), ws}

	for _, c := range []struct {
		layers      []it.Layer
		check, want string
	}{
		{[]it.Layer{{it.File("usr/bin/curl", "")}}, "curl, exists: false", "error: the image has no package records"},
		{[]it.Layer{{dpkg}}, "curl, exists: false, ecosystem: apk", "error: the image has no apk records"},
		{[]it.Layer{{dpkg, it.Dir("usr")}}, "curl, exists: false, under: /usr", "error: the image has no package records under /usr"},
		{[]it.Layer{{ws}}, "ws, exists: false, under: [/app, /ap]", "error: under: the image has no /ap,"},
		{[]it.Layer{{ws, it.Symlink("srv", "app")}}, "ws, exists: false, under: /srv", "expected no ws"},
		{[]it.Layer{{dpkg}}, "Curl, exists: false", "expected no curl"},

		{[]it.Layer{rpm}, "curl, exists: false", "error: curl may be among the RPM packages"},
		{[]it.Layer{rpm}, "curl", "error: curl may be among the RPM packages"},
		{[]it.Layer{{it.File("var/lib/rpm/Packages", ""), ws}}, "curl, exists: false", "/var/lib/rpm/Packages"},
		{[]it.Layer{{it.File("var/lib/pacman/local/curl-8/desc", ""), ws}}, "curl, exists: false", "among the pacman packages"},
		{[]it.Layer{{dpkg, ws}, {it.Whiteout("var/lib/dpkg")}}, "curl, exists: false", "among the dpkg packages"},
		{[]it.Layer{{dpkg, ws}, {it.File("var/lib/dpkg/status", "")}}, "curl, exists: false", "among the dpkg packages"},
		{[]it.Layer{rpm}, "ws, version: 8.*", ""},
		{[]it.Layer{rpm}, "curl, exists: false, ecosystem: npm", ""},
		{[]it.Layer{rpm}, "curl, exists: false, under: /app", ""},

		{[]it.Layer{{it.File("node_modules/ws/package.json", "{")}}, "ws, exists: false, version: 7.*", "its record gives no version"},
	} {
		got := outcome(t, evaluate(t, it.New(c.layers...).Scan(t), head+"  - {package: "+c.check+"}")[0])
		if c.want == "" {
			assert.Empty(t, got, c.check)
		}
		assert.Contains(t, got, c.want, c.check)
	}
}
