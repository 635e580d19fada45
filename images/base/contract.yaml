version: 1
include: [../shared.yaml]
checks:
  - name: no layer holds a secret
    secrets: none

  - name: npm has the locked version
    content: /usr/local/lib/node_modules/npm/package.json
    json:
      version: {from: node/package.json, field: dependencies.npm}

  - name: the home folder starts empty
    tree: /sandbox
    owner: sandbox:sandbox
    entries: []

  # The agents write their state at startup, so this holds for the base alone.
  - name: the entrypoint starts on a read-only root
    user: root
    read_only: true
    tmpfs: [/tmp, /run]
    timeout: 2m
    scenario:
      - start: [sh, -c, "exit 7"]
      - wait: {exit: 7}

  - name: the download is within budget
    budget: {download: 102MB}
    when: {platform: [linux/amd64]}
