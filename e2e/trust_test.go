package e2e_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// secureWorld serves the world over TLS, under a new CA whose certificate it puts into the project as NAME.crt. It
// gives the URL for a RUN step.
func secureWorld(p *project, name string) string {
	t := p.t
	s := &server{Server: httptest.NewUnstartedServer(world.Config.Handler)}
	s.address = s.Listener.Addr().String()
	host, _, _ := strings.Cut(s.inside(), ":")

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: longAgo, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	root, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	require.NoError(t, err)
	p.put(name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root})))

	authority, err = x509.ParseCertificate(root)
	require.NoError(t, err)
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, NotBefore: longAgo, NotAfter: authority.NotAfter,
		DNSNames: []string{host}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, authority, key.Public(), key)
	require.NoError(t, err)

	s.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	p.servers = append(p.servers, s)
	return "https://" + s.inside()
}

// secureWorlds writes a Dockerfile in which HOSTS, OWN, NAMED and STRANGER are the URLs of servers with a CA each.
func secureWorlds(p *project, dockerfile string) {
	for _, name := range []string{"hosts", "own", "named", "stranger"} {
		dockerfile = strings.ReplaceAll(dockerfile, strings.ToUpper(name), secureWorld(p, name))
	}
	p.put("Dockerfile", dockerfile)
}

func TestTheCABundleAddsToWhatTheImageTrusts(t *testing.T) {
	t.Parallel()
	servePackages(t, "/trusted")
	p := newProject(t, "")
	secureWorlds(p, "FROM "+toolboxImage(t)+`
COPY --chmod=755 <<"EOF" /bin/apt-reaches
#!/bin/sh
exec /usr/lib/apt/apt-helper -o Acquire::Retries=0 download-file "$1/trusted/Packages" "$(mktemp -u)"
EOF
COPY --chmod=755 <<"EOF" /bin/python-reaches
#!/usr/bin/python3
import sys, urllib.request
urllib.request.urlopen(sys.argv[1] + "/trusted/Packages")
EOF
COPY own.crt named.crt /certificates/
RUN apt-reaches HOSTS && ! apt-reaches OWN \
 && cp /certificates/own.crt /usr/local/share/ca-certificates/ && update-ca-certificates \
 && apt-reaches OWN && apt-reaches HOSTS && ! apt-reaches STRANGER
ENV NODE_EXTRA_CA_CERTS=/certificates/named.crt
USER app
RUN <<EOF
#!/bin/sh -e
python-reaches OWN
python-reaches HOSTS
if python-reaches STRANGER; then exit 1; fi
node -e 'for (const url of ["NAMED", "HOSTS"]) https.get(url, response => response.resume())'
EOF
`)
	assert.Empty(t, p.run(0, "--ca-bundle="+p.path("hosts.crt")).image("app").Warnings)
}

func TestAStepWithACABundleOtherwiseRunsAsItWouldWithout(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- Dockerfile --
FROM BUSYBOX
ENV PIP_CERT=/own.pem
RUN echo mine > "$PIP_CERT" && (sleep 600 &) # NONCE
RUN grep mine /own.pem && exit 7
`)
	secureWorld(p, "hosts")
	failed := p.run(2, "--ca-bundle="+p.path("hosts.crt")).image("app").Error
	assert.Equal(t, 4, failed.Line)
	assert.Contains(t, failed.Message, "exit code 7")

	// Here the variable's name is out of sight, so the step would write to our file and not to the image's.
	p.put("hidden.sh", `echo more >> "$PIP_CERT"`)
	p.edit("Dockerfile", "RUN grep mine /own.pem && exit 7", "COPY hidden.sh /\nRUN sh /hidden.sh")
	assert.Contains(t, p.run(2, "--ca-bundle="+p.path("hosts.crt")).printed, "the step changed the file in PIP_CERT")
}
