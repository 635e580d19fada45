version: 1
include: [../shared.yaml, recovery.yaml]
checks:
  - name: no layer holds a secret
    secrets: none

  - name: the download is within budget
    budget: {download: 179MB}
    when: {platform: [linux/amd64]}

  - name: the doctor laid out the state
    path: /sandbox/.hermes/{cron,memories,sessions,skills}
    type: dir
    mode: 0700

  - name: all of the state is the sandbox's
    tree: /sandbox
    owner: sandbox:sandbox
    symlinks: false

  - name: only production dependencies ship
    package: [pytest, debugpy, ruff, electron, typescript, vite, esbuild]
    exists: false

  - name: the CLI has the pinned version
    run: [hermes, --version]
    network: none
    timeout: 3m
    stdout: {contains: "v${{ HERMES_VERSION }} "}

  - name: the MCP client imports
    run:
      - /opt/hermes/bin/python3
      - -c
      - |
        import mcp.client.stdio, mcp.client.streamable_http
        from tools import mcp_tool
        print(mcp_tool._MCP_AVAILABLE, mcp_tool._MCP_HTTP_AVAILABLE)
    network: none
    timeout: 3m
    stdout: {equals: True True}

  - name: agent-browser has the pinned version
    run: [agent-browser, --version]
    network: none
    read_only: true
    stdout: {equals: "agent-browser ${{ AGENT_BROWSER_VERSION }}"}

  - name: the agent-browser that was kept is for this processor
    elf: /usr/local/bin/agent-browser

  - name: the TUI's bundle parses
    run: [node, --check, /opt/hermes/lib/python3.13/site-packages/hermes_cli/tui_dist/entry.js]
    network: none
    timeout: 3m

  - name: the dashboard serves its assets
    timeout: 5m
    files:
      /tmp/page-script.py: {from: ../page-script.py}
    scenario:
      - start: [hermes, dashboard, --no-open, --skip-build]
      - wait: {url: "http://127.0.0.1:9119/"}
      - run: [python3, /tmp/page-script.py, "http://127.0.0.1:9119/"]
        stdout: {contains: javascript}
