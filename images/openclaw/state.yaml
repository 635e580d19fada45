# What holds for OpenClaw's state, whether the base had the current layout or the legacy one.
version: 1
checks:
  - name: the state folders are the sandbox's, and setgid
    path: [/sandbox/.openclaw, /sandbox/.openclaw/plugin-runtime-deps]
    type: dir
    owner: sandbox:sandbox
    mode: 2770

  - name: the config is the sandbox's
    path: /sandbox/.openclaw/openclaw.json
    type: file
    owner: sandbox:sandbox
    mode: 0660

  - name: the state has exactly the listed folders
    tree: /sandbox/.openclaw
    entries: [agents, credentials, extensions, logs, plugin-runtime-deps, skills, workspace, openclaw.json]
    # A legacy base may bring one.
    except: /sandbox/.openclaw/.env

  - name: all of the state is the sandbox's, and closed to others
    tree: /sandbox/.openclaw
    owner: sandbox:sandbox
    forbid: 0007
    files: {require: 0660}
    dirs: {require: 2770}

  - name: no link leads out of the state
    tree: /sandbox/.openclaw
    dangling: false
    escaping: false

  - name: neither the legacy tree nor a marker is left
    tree: /sandbox
    entries: [.openclaw]

  - name: the config keeps the gateway on loopback, and holds no token
    content: /sandbox/.openclaw/openclaw.json
    json:
      gateway.bind: loopback
      gateway.auth: {mode: token}

  - name: the sandbox user can write to plugin-runtime-deps
    run: [mkdir, /sandbox/.openclaw/plugin-runtime-deps/probe]
    user: sandbox
    network: none
