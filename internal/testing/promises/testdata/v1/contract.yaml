version: 1
checks:
  - {name: no cache, absent: [/root/.npm], scope: layers, except: /usr, when: {platform: linux/amd64}}
  - {path: /version, type: file, owner: "root:root", mode: 0644, size: {min: 1, max: 1kB}, capabilities: [], sha256: 4355a46b19d348dc2f57c046f8ef63d4538ebb936000f3c9ee954a27460dd865}
  - {path: /bin, target: usr/bin}
  - {tree: /opt, owner: root, forbid: 0002, require: 0400, files: {forbid: 0111}, dirs: {require: 0555}, symlinks: false, dangling: false, escaping: false, entries: [], size: 1MB, except: /opt/x}
  - {content: /version, match: all, contains: "${{ VERSION }}", lacks: x, matches: '^\d', not_matches: y, equals: 1, json: {.: 1}, yaml: {.: 1}, except: /x}
  - {package: bash, ecosystem: dpkg, version: ">=5", exists: true, once: true, under: /var}
  - {account: root, type: user, uid: 0, gid: 0, home: /root, shell: /bin/bash, groups: []}
  - {account: root, type: group, members: []}
  - {command: gcc, resolves: none}
  - config: {user: "", entrypoint: [], cmd: [bash], env: {X: null}, labels: {team: shop}, ports: [], volumes: [], workdir: /, healthcheck: [], stop_signal: "", platform: linux/amd64}
  - {secrets: none, allow: /usr, allow_env: X}
  - {access: /version, user: nobody, can: read, cannot: write}
  - {budget: {download: 1GB, stored: 1GB, visible: 1GB, hidden: 1MB, layers: 9, layer: 1GB}, without_base: true}
  - {base: "debian:trixie-slim"}
  - {run: [cat], stdin: x, user: root, env: {A: b}, workdir: /, timeout: 1m, network: none, read_only: true, drop_capabilities: all, no_new_privileges: true, exit: 0, stdout: {equals: y}, stderr: {equals: ""}}
  - files: {/a: text, /b: {from: Dockerfile, mode: 0600, owner: root}}
    scenario: [{start: [sh, -c, echo up; sleep 60]}, {wait: {log: up}, timeout: 1m}, {run: ["true"]}, {restart: true}, {signal: KILL}, {wait: {exit: nonzero}}]
