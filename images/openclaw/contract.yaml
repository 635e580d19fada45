version: 1
include: [../shared.yaml, state.yaml]
checks:
  - name: no layer holds a secret
    secrets: none

  - name: the download is within budget
    budget: {download: 262MB}
    when: {platform: [linux/amd64]}

  - name: only production dependencies ship
    content: /opt/openclaw/node_modules/.package-lock.json
    lacks: '"dev": true'

  - name: the CLI has the pinned version
    run: [openclaw, --version]
    network: none
    read_only: true
    timeout: 3m
    stdout: {contains: "OpenClaw ${{ OPENCLAW_VERSION }}"}

  - name: the gateway becomes healthy on loopback, serves its dashboard, and stops
    timeout: 5m
    files:
      /tmp/page-script.py: {from: ../page-script.py}
    scenario:
      - start: []
      - wait: {url: "http://127.0.0.1:18789/healthz"}
      # Port 18789, listening on 127.0.0.1 and not on every address.
      - {content: /proc/net/tcp, contains: "0100007F:4965 00000000:0000 0A", lacks: " 00000000:4965 "}
      - run: [python3, /tmp/page-script.py, "http://127.0.0.1:18789/"]
        stdout: {contains: javascript}
      - {path: /sandbox/.openclaw/gateway.token, type: file, owner: sandbox, mode: 0600}
      - {stop: true, timeout: 1m}
      - wait: {exit: 0}
