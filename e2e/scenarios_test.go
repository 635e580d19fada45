package e2e_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// What Docker has no answer for. Each rule is met once, and broken once.
func TestScenarios(t *testing.T) {
	t.Parallel()
	_, hostPort, err := net.SplitHostPort(world.address)
	require.NoError(t, err)
	world.serve("/files/health", []byte("the host's"))

	p := newProject(t, `
-- layerproof.yaml --
version: 1
images: {app: {dockerfile: Dockerfile, contract: contract.yaml}}
-- Dockerfile --
FROM BUSYBOX
COPY --chmod=755 serve /bin/
WORKDIR /home/app
USER app
ENTRYPOINT ["serve"]
-- serve --
#!/bin/sh
mkdir -m 700 state && echo '{"port": 80}' > state/config.json && chmod 600 state/config.json && ln -s state link
rm -f /tmp/brought
sleep 600 & sleep 600 &
until [ "$(pidof sleep | wc -w)" = 2 ]; do :; done
echo ready
wait
-- contract.yaml --
version: 1
x-steps:
  - &start {start: []}
  - &ready {wait: {log: ready}}
checks:
  - name: pass 1 B of /tmp/brought
    files: {/tmp/brought: {content: x, owner: app}}
    scenario:
      - {content: /tmp/brought, equals: x}
      - absent: /home/app/state
      - *start
      - *ready
      - {path: /home/app/link/*.json, type: file, owner: app:app, mode: 0600, size: 13}
      - {tree: /home/app/state, owner: app, forbid: 0077, entries: [config.json]}
      - {content: "/home/**/config.{json,yaml}", json: {port: 80}}
      - {content: /proc/1/comm, equals: serve}
      - absent: [/tmp/brought, "**/*.pid"]
  - name: pass 2 of 3 programs running named sleep
    scenario:
      - *start
      - *ready
      - {process: sleep, count: 2, user: app:app, capabilities: []}
      - {process: serve, count: {min: 1, max: 2}, user: {one_of: [root, 1000]}}
      - {process: httpd, count: 0}
  - {name: "fail expected mode 0644, found 0600", scenario: [*start, *ready, {path: /home/app/state/config.json, mode: 0644}]}
  - {name: "fail expected owner root, found app:app", scenario: [*start, *ready, {tree: /home/app/state, owner: root}]}
  - {name: "fail /home/app/state/config.json: expected nothing", scenario: [*start, *ready, {absent: /home/app/link/*.json}]}
  - {name: "fail at port", scenario: [*start, *ready, {content: /home/app/state/config.json, json: {port: 81}}]}
  - {name: "error matches nothing", scenario: [{path: /home/app/*.json}]}
  - {name: "fail expected exactly 1 named sleep, found 2", scenario: [*start, *ready, {process: sleep, count: 1}]}
  - {name: "fail expected at least 1 named httpd, found 0", scenario: [*start, *ready, {process: httpd}]}
  - {name: "fail expected it to run as root, found 1000:1001", scenario: [*start, *ready, {process: sleep, user: root}]}
  - {name: "fail expected it to run as :staff", scenario: [*start, *ready, {process: sleep, user: ":staff"}]}
  - name: "fail expected capabilities [], found [kill]"
    user: root
    drop_capabilities: all
    add_capabilities: kill
    scenario: [{start: ["600"], entrypoint: [sleep]}, {process: sleep, capabilities: []}]
  - {name: "fail already exited with code 0", entrypoint: ["true"], scenario: [*start, {wait: {exit: 0}}, {process: httpd, count: 0}]}

  - {name: "error give --allow security.insecure", run: ["true"], add_capabilities: net_admin}
  - {name: "error give --allow security.insecure", scenario: [{run: ["true"], add_capabilities: all}]}
  - {name: "pass as 1000:1001", run: [x], entrypoint: [echo], stdout: {equals: x}, exit: {one_of: [1, 0]}}
  - {name: "fail expected exit code 1 or 2, found 0", run: ["true"], exit: {one_of: [1, 2]}}
  - {name: "fail could not start", init: true, run: [no-such-program], exit: any}
  - name: pass
    run: [sh, -c, 'stat -c "%a %u:%g" /t; cat /t/brought']
    read_only: true
    tmpfs: {path: /t, mode: 0750, uid: 1000, gid: 50}
    files: {/t/brought: text}
    stdout: {equals: "750 1000:50\ntext"}

  - {name: "fail exited with code 3, and no step waited", entrypoint: [sh, -c], scenario: [{start: ["sleep 1; exit 3"]}]}
  - name: "fail exited with code 3, and no step waited"
    entrypoint: [sh, -c]
    scenario: [{start: ["until [ -e go ]; do sleep 0.1; done; exit 3"]}, {start: ["touch go; sleep 1"]}, {wait: {exit: 0}}]
  - name: "fail ended the container"
    entrypoint: [sh, -c]
    scenario: [{start: ["until [ -e go ]; do sleep 0.1; done"]}, {run: [sh, -c, "touch go; sleep 600"], exit: nonzero}]
  - name: pass
    scenario:
      - run: [sh, -c, "sleep 600 > /dev/null 2>&1 &"]
      - start: [sh, -c, 'test $$ = 1 && until pidof sleep; do :; done']
        entrypoint: []
      - wait: {exit: 0}
      - {run: [pidof, sleep], exit: 1}

  - {name: "pass for port 8080", entrypoint: [httpd, -f, -p], scenario: [{start: ["[::1]:8080"]}, {wait: {port: 8080}}]}
  - {name: "pass for port OWNPORT", network: default, entrypoint: [httpd, -f, -p], scenario: [{start: ["127.0.0.1:OWNPORT"]}, {wait: {port: OWNPORT}}]}
  - {name: "fail timed out", network: default, scenario: [*start, {wait: {port: HOSTPORT}, timeout: 1s}]}
  - {name: "fail timed out", network: default, scenario: [*start, {wait: {url: "http://localhost:HOSTPORT/files/health"}, timeout: 1s}]}
`, "HOSTPORT", hostPort, "OWNPORT", freePort(t))
	assertAsNamed(t, p.run(2))
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()

	_, port, err := net.SplitHostPort(listener.Addr().String())
	require.NoError(t, err)
	return port
}
