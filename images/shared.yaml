# What holds for the base and for every sandbox built on it.
version: 1
checks:
  # Nothing build-only ships.

  - name: no layer holds a cache
    absent:
      - /root/.npm
      - /root/.cache/{electron,node-gyp,uv,pip}
      - /sandbox/.npm
      - /sandbox/.cache
      - /tmp/*
      - /var/cache/apt/archives/*.deb

  - name: under 1 MB is hidden
    budget: {hidden: 1MB}

  - name: no compiler is on PATH
    command: [cc, c++, gcc, g++, clang, tcc, as, ld, make, rustc, go]
    resolves: none

  - name: no compiler package is installed
    package: [build-essential, gcc, "gcc-*-linux-gnu", "g++*", "cpp*", "clang*", tcc, binutils, "*-dev"]
    ecosystem: dpkg
    exists: false

  - name: Node runs
    run: [node, --version]
    network: none
    stdout: {matches: '^v24\.'}

  - name: the interpreters are for this processor, and have their libraries
    elf: [/usr/local/bin/node, /usr/bin/python3, /usr/bin/socat]

  # The startup bundle is read-only.

  - name: bundle files are regular and read-only
    path: /usr/local/lib/sandbox/*
    type: file
    owner: root:root
    mode: 0444

  - name: the launcher is a regular file of root's
    path: /usr/local/bin/sandbox-entrypoint
    type: file
    owner: root:root
    mode: 0755

  - name: only root can change the programs
    tree: [/usr/local, /opt]
    owner: root:root
    forbid: 0022

  - name: the runtime folder is a real directory
    path: /run/sandbox
    type: dir
    owner: "0:0"
    mode: 0755

  # The agent starts, unprivileged and as it was asked to.

  - name: the entrypoint starts as sandbox
    config:
      user: sandbox
      workdir: /sandbox
      entrypoint: [/usr/local/bin/sandbox-entrypoint]
      ports: []

  - name: the sandbox account
    account: sandbox
    uid: 1000
    home: /sandbox
    groups: []

  - name: the gateway account shares the sandbox's group
    account: gateway
    shell: /usr/sbin/nologin
    groups: [sandbox]

  - name: the entrypoint's tools are there
    command: [python3, socat, setpriv]

  - name: root is dropped for good
    user: root
    timeout: 2m
    scenario:
      - start: [sh, -c, "{ id -un; grep -E '^(CapPrm|NoNewPrivs)' /proc/self/status; } > /tmp/identity"]
      - wait: {exit: 0}
      - run: [cat, /tmp/identity]
        stdout: {equals: "sandbox\nCapPrm:\t0000000000000000\nNoNewPrivs:\t1"}

  - name: signals reach the agent, and its exit code comes back
    timeout: 2m
    scenario:
      - start: [sh, -c, "trap 'exit 42' TERM; echo ready; sleep 600 & wait"]
      - wait: {log: ready}
      - signal: TERM
      - wait: {exit: 42}

  - name: docker stop ends an agent that handles no signal
    user: root
    timeout: 2m
    scenario:
      - start: [sh, -c, "echo ready; exec sleep 600"]
      - wait: {log: ready}
      - {process: sandbox-entrypoint, count: 1, user: sandbox:sandbox, capabilities: []}
      - stop: true
      - wait: {exit: 143}

  - name: startup arguments arrive byte for byte
    timeout: 2m
    scenario:
      - start: [sh, -c, 'printf "<%s>" "$@" > /tmp/arguments', sh, "a  b", "it's", '"quoted"', "$HOME", "a; b", "one\ntwo", ""]
      - wait: {exit: 0}
      - start: ["false"]
        env:
          SANDBOX_COMMAND: >-
            ["sh", "-c", "printf '<%s>' \"$@\" > /tmp/variable", "sh",
            "a  b", "it's", "\"quoted\"", "$HOME", "a; b", "one\ntwo", ""]
      - wait: {exit: 0}
      - run: [cmp, /tmp/arguments, /tmp/variable]
      - run: [cat, /tmp/variable]
        stdout: {equals: "<a  b><it's><\"quoted\"><$HOME><a; b><one\ntwo><>"}

  - name: secrets reach the agent from root's files
    user: root
    timeout: 2m
    files:
      /run/sandbox/secrets/MODEL_KEY: {content: "a $b; c\n", mode: 0400}
    scenario:
      - start: [sh, -c, 'test "$MODEL_KEY" = ''a $b; c'' && test ! -r /run/sandbox/secrets/MODEL_KEY']
      - wait: {exit: 0}

  - name: no token is made at build time
    absent: /sandbox/**/gateway.token
