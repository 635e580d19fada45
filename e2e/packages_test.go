package e2e_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

var shared struct {
	sync.Mutex
	built []string
}

// sharedImage builds an image on the Debian root once, and gives its reference.
func sharedImage(t *testing.T, name, steps string) string {
	shared.Lock()
	defer shared.Unlock()
	ref := world.address + "/" + name + ":1"
	if !slices.Contains(shared.built, ref) {
		p := newProject(t, "-- Dockerfile --\nFROM debian:trixie-slim"+steps)
		p.dagger = false
		p.exits(0, p.do("publish", "--caches=off", "--compression=zstd", "--tag="+ref, "--replace=debian:trixie-slim="+filepath.Join(repository, ".cache/debian.tar")))
		shared.built = append(shared.built, ref)
	}
	return ref
}

func debianImage(t *testing.T) string { return sharedImage(t, "debian", "") }

// toolboxImage has the real package managers.
func toolboxImage(t *testing.T) string {
	return sharedImage(t, "toolbox", `
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends ca-certificates node-corepack python3-pip golang-go make \
 && rm -rf /var/lib/apt/lists/* /usr/share/go-*/test /usr/share/go-*/src/cmd
RUN corepack npm@11.6.0 install --global --force --no-fund --no-audit npm@11.6.0 yarn@1.22.22 pnpm@10.17.0 \
 && npm install --prefix /opt/electron --ignore-scripts --no-fund --no-audit electron@33.4.11 \
 && pip install --break-system-packages --no-cache-dir uv==0.8.17 \
 && useradd --create-home app && rm -rf /root/.npm /root/.cache /tmp/*
ENV NPM_CONFIG_UPDATE_NOTIFIER=false NPM_CONFIG_AUDIT=false NPM_CONFIG_FUND=false PIP_BREAK_SYSTEM_PACKAGES=1 PIP_DISABLE_PIP_VERSION_CHECK=1
`)
}

func zipOf(t *testing.T, files map[string]string) []byte {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f, err := w.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(f, files[name])
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return buf.Bytes()
}

// servePackages puts a package named greet, which prints "greetings", into each kind of index beneath a prefix. Only
// the paths of the packages themselves have "/download/" or end in .zip.
func servePackages(t *testing.T, prefix string) {
	base := "http://" + world.inside() + prefix

	module := gzipOf(tarOf(regular("package/package.json", `{"name": "greet", "version": "1.0.0", "bin": {"greet": "cli.js"}}`, 0o644),
		regular("package/origin", prefix, 0o644),
		regular("package/cli.js", "#!/usr/bin/env node\nconsole.log('greetings')\n", 0o755)))
	sum := sha512.Sum512(module)
	world.serve(prefix+"/download/greet-1.0.0.tgz", module)
	world.serve(prefix+"/greet", fmt.Appendf(nil, `{"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "greet", "version": "1.0.0",
		"bin": {"greet": "cli.js"}, "dist": {"tarball": "%s/download/greet-1.0.0.tgz", "integrity": "sha512-%s"}}}}`, base, base64.StdEncoding.EncodeToString(sum[:])))

	const wheel, info = "/download/greet-1.0-py3-none-any.whl", "greet-1.0.dist-info/"
	world.serve(prefix+wheel, zipOf(t, map[string]string{
		"greet.py": "print('greetings')\n", info + "METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n", info + "RECORD": "",
		info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	}))
	world.serve(prefix+"/simple/greet/", fmt.Appendf(nil, `<!DOCTYPE html><html><body><a href="%s%s">%s</a></body></html>`, base, wheel, filepath.Base(wheel)))

	const goModule = "/example.test/greet/@v/v1.0.0"
	world.serve(prefix+goModule+".info", []byte(`{"Version": "v1.0.0"}`))
	world.serve(prefix+goModule+".mod", []byte("module example.test/greet\n"))
	world.serve(prefix+goModule+".zip", zipOf(t, map[string]string{
		"example.test/greet@v1.0.0/go.mod": "module example.test/greet\n", "example.test/greet@v1.0.0/main.go": "package main\n\nfunc main() { println(\"greetings\") }\n",
	}))

	control := "Package: greet\nVersion: 1.0\nArchitecture: all\nMaintainer: none\nDescription: greets\n"
	deb := []byte("!<arch>\n")
	for _, member := range [][2]string{
		{"debian-binary", "2.0\n"}, {"control.tar", string(tarOf(regular("./control", control, 0o644)))},
		{"data.tar", string(tarOf(regular("./usr/bin/greet", "#!/bin/sh\necho greetings\n", 0o755)))},
	} {
		deb = fmt.Appendf(deb, "%-16s%-12d%-6d%-6d%-8s%-10d`\n%s", member[0], 0, 0, 0, "100644", len(member[1]), member[1])
	}
	world.serve(prefix+"/download/greet.deb", deb)
	world.serve(prefix+"/Packages", fmt.Appendf(nil, "%sFilename: download/greet.deb\nSize: %d\nSHA256: %x\n", control, len(deb), sha256.Sum256(deb)))

	headers := gzipOf(tarOf(regular("node-v20.0.0/include/node/node.h", "// greetings\n", 0o644)))
	world.serve(prefix+"/download/v20.0.0/node-v20.0.0-headers.tar.gz", headers)
	world.serve(prefix+"/download/v20.0.0/SHASUMS256.txt", fmt.Appendf(nil, "%x  node-v20.0.0-headers.tar.gz\n", sha256.Sum256(headers)))

	electron, archive := zipOf(t, map[string]string{"electron": "greetings", "version": "33.4.11"}), "electron-v33.4.11-linux-"+strings.Replace(native, "amd64", "x64", 1)+".zip"
	world.serve(prefix+"/v33.4.11/"+archive, electron)
	world.serve(prefix+"/v33.4.11/SHASUMS256.txt", fmt.Appendf(nil, "%x *%s\n", sha256.Sum256(electron), archive))
}

// downloads counts how often a package beneath a prefix was fetched.
func downloads(prefix string) int {
	return len(slices.DeleteFunc(world.seen("GET "+prefix+"/"), func(request string) bool {
		return !strings.Contains(request, "/download/") && !strings.HasSuffix(request, ".zip")
	}))
}
