package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

// Each check's name says how it must come out: "pass", or "fail" or "error" and then a part of its message.
func TestProbes(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile, contract: contract.yaml}
  bare: {dockerfile: bare, contract: bare.yaml}
  peer: {dockerfile: Dockerfile, contract: structure.yaml}
-- Dockerfile --
FROM BUSYBOX
COPY --chmod=755 serve /bin/
ENV GREETING=hello
WORKDIR /home/app
USER app
ENTRYPOINT ["serve"]
CMD ["8080"]
-- serve --
#!/bin/sh
echo start >> starts
trap 'echo stopping; exit 3' TERM
httpd -f -p "127.0.0.1:$1" -h . &
echo "listening on $1"
wait
-- bare --
FROM scratch
COPY --from=BUSYBOX /bin/busybox /only/echo
-- bare.yaml --
version: 1
checks:
  - {name: pass, run: [/only/echo, no shell], stdout: {equals: no shell}}
-- brought.txt --
from the project
-- contract.yaml --
version: 1
checks:
  - {name: pass, run: [sh, -c, 'echo $(id -un) $(id -Gn) $PWD $HOME $GREETING'], stdout: {equals: app app staff /home/app /home/app hello}}
  - name: pass
    run: [sh, -c, 'echo $(id -u) $PWD $GREETING; cat; cat /tmp/a /tmp/b >&2; stat -c "%a %U" /tmp/b >&2; exit 4']
    user: root
    workdir: /etc
    env: {GREETING: other}
    stdin: fed
    files: {/tmp/a: "written\n", /tmp/b: {from: brought.txt, mode: 0600, owner: app}}
    exit: 4
    stdout: {equals: "0 /etc other\nfed"}
    stderr: {equals: "written\nfrom the project\n600 app"}
  - {name: pass, run: [echo, '{"a": {"b": [1, true]}}'], stdout: {json: {"a.b[1]": true}, matches: '^\{', lacks: x}}
  - {name: pass, run: [sh, -c, 'ip -o link | grep -c UP; ip route | wc -l'], network: none, stdout: {equals: "1\n0"}}
  - {name: pass, run: [wget, -qO-, "http://INSIDE/files/probed"], stdout: {equals: reached}}
  - {name: pass, run: [wget, -qO-, "http://INSIDE/files/probed"], network: none, exit: nonzero}
  - {name: pass, run: [touch, /written], user: root}
  - {name: pass, run: [touch, /written], user: root, read_only: true, exit: 1, stderr: {contains: Read-only}}
  - {name: pass, run: [sh, -c, 'mount -t tmpfs x /tmp'], user: root, network: none, exit: nonzero}
  - {name: pass, run: [grep, -E, 'CapEff|NoNewPrivs', /proc/self/status], user: root, drop_capabilities: all, no_new_privileges: true, stdout: {matches: ['CapEff:\s0{16}', 'NoNewPrivs:\s1']}}
  - {name: pass, run: [chown, app, /etc/group], user: root, drop_capabilities: chown, exit: 1}
  - {name: "fail expected exit code 0, found 137", run: [sh, -c, 'kill -9 $$'], init: true}
  - {name: 'fail expected stdout to contain "b", found no such text', run: [printf, 'a\033[2J'], stdout: {contains: b}}
  - {name: "fail expected sleep to start and to end within 1s, found that it timed out", run: [sleep, "600"], timeout: 1s}
  - {name: "fail found that it could not start", run: [no-such-program], exit: any}
  - {name: 'error has no user "nobody"', run: ["true"], user: nobody}
  - {name: "error longer than the limit of 1 MiB", run: [head, -c, "3000000", /dev/zero], stdout: {lacks: x}}
  - name: pass
    scenario:
      - run: [sh, -c, echo planted > index.html]
      - start: []
      - wait: {log: listening on 8080}
      - wait: {url: "http://127.0.0.1:8080/"}
      - restart: true
      - wait: {port: 8080}
      - {run: [sh, -c, 'cat starts; pidof httpd | wc -w'], stdout: {equals: "start\nstart\n1"}}
      - signal: TERM
      - wait: {exit: 3}
  - name: "fail step 2 (line 43): expected port 9 to open within 1s, found that it timed out"
    scenario:
      - start: ["8081"]
      - {wait: {port: 9}, timeout: 1s}
      - run: ["false"]
  - name: "fail step 2 (line 49): expected exit code 0, found 1"
    timeout: 24h
    scenario:
      - {start: ["8082"]}
      - run: ["false"]
      - wait: {log: never}
  - name: "fail found that it exited with code 0"
    scenario: [{start: [not-a-port]}, {wait: {port: 8080}}]
-- structure.yaml --
schemaVersion: 2.0.0
globalEnvVars: [{key: LOUD, value: $GREETING!}]
commandTests:
  - name: pass
    setup: [[sh, -c, "echo prepared > /tmp/state"]]
    command: sh
    args: [-c, "echo $LOUD; cat /tmp/state; exit 2"]
    exitCode: 2
    expectedOutput: [hello!, prep.red]
    excludedError: [.]
  - {name: "fail expected exit code 0, found 1", command: cat, args: [/tmp/state]}
  - {name: "fail setup 1: expected exit code 0", setup: [["false"]], command: "true"}
`)
	world.serve("/files/probed", []byte("reached"))
	r := p.run(2)
	assert.NotContains(t, r.printed, "a\x1b[2J")
	assert.Contains(t, r.printed, `a\x1b[2J`)
	assertAsNamed(t, r)
}

// assertAsNamed holds each check to its name, in which a passing one gives a part of its evidence.
func assertAsNamed(t *testing.T, r result) {
	t.Helper()
	for _, img := range r.Images {
		require.NotEmpty(t, img.Checks, img.Error)
		for _, c := range img.Checks {
			status, part, _ := strings.Cut(c.Name, " ")
			message := c.Error
			for _, f := range c.Findings {
				message += phrase.Finding(f) + "\n" + f.Output
			}
			if c.Status == report.Pass {
				message = c.Evidence
				assert.NotEmpty(t, c.Evidence, "%s:%d", c.File, c.Line)
			}

			assert.Equal(t, report.Status(status), c.Status, "%s:%d: %s", c.File, c.Line, message)
			assert.Contains(t, message, part, "%s:%d", c.File, c.Line)
		}
	}
}
