# A recreated sandbox starts. The gateway is the real one, with no model and no network.
version: 1
checks:
  - name: stale state is cleared, and a decoy does not pass for a gateway
    timeout: 2m
    files:
      /tmp/remains: {from: remains.sh, mode: 0755}
    scenario:
      - run: [/tmp/remains, plant]
      # As the agent, since the other processes end with the container.
      - start: [/tmp/remains, cleared]
      - wait: {exit: 0}

  - name: started as sandbox, the gateway recovers from stale state and from a kill
    timeout: 5m
    files:
      /tmp/remains: {from: remains.sh, mode: 0755}
    scenario:
      - run: [/tmp/remains, plant]
      - start: []
      - wait: {url: "http://127.0.0.1:8642/health"}
      - run: [/tmp/remains, cleared]
      # Port 8642, listening on 127.0.0.1. Nothing listens on every address.
      - {content: /proc/net/tcp, contains: "0100007F:21C2 00000000:0000 0A", lacks: ": 00000000:"}
      - run: [cp, .hermes/gateway.token, /tmp/first.token]
      - restart: true
      - wait: {url: "http://127.0.0.1:8642/health"}
      - wait: {log: removed stale /sandbox/.hermes/gateway.lock}
        timeout: 5s
      - run: [cmp, .hermes/gateway.token, /tmp/first.token]
      - {stop: true, timeout: 1m}

  - name: started as root, the gateway recovers from stale state and from a kill
    timeout: 5m
    files:
      /tmp/remains: {from: remains.sh, mode: 0755}
    scenario:
      - run: [/tmp/remains, plant]
      - start: []
        user: root
        env: {SANDBOX_LISTEN: 127.0.0.1}
      # Through the forwarder, on the port that the orphan held.
      - wait: {url: "http://127.0.0.1:18642/health"}
      - run: [/tmp/remains, cleared]
      - {process: hermes, count: 1, user: sandbox:sandbox, capabilities: []}
      - restart: true
      - wait: {url: "http://127.0.0.1:18642/health"}
      - wait: {log: removed stale /sandbox/.hermes/gateway.lock}
        timeout: 5s

  - name: a live gateway is left alone
    timeout: 5m
    scenario:
      - start: []
        env: {SANDBOX_LISTEN: 127.0.0.1}
      - wait: {url: "http://127.0.0.1:18642/health"}
      - run: [touch, .hermes/runtime/gateway.pid, .hermes/runtime/gateway.lock]
      - run: [sandbox-entrypoint, "true"]
        stderr: {contains: gateway is alive}
      - run: [sandbox-entrypoint, "true"]
        user: root
        stderr: {contains: gateway is alive}
      - run: [ls, gateway.pid, gateway.lock, runtime/gateway.pid, runtime/gateway.lock]
        workdir: /sandbox/.hermes
      - wait: {url: "http://127.0.0.1:18642/health"}
