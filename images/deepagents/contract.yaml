version: 1
include: [../shared.yaml]
checks:
  - name: no layer holds a secret
    secrets: none

  - name: the download is within budget
    budget: {download: 230MB}
    when: {platform: [linux/amd64]}

  - name: all of the state is the sandbox's
    tree: /sandbox
    owner: sandbox:sandbox
    forbid: 0007
    entries: [.deepagents]

  - name: only production dependencies ship
    package: [pytest, ruff, mypy, textual-dev]
    exists: false

  - name: the CLI has the pinned version
    run: [dcode, --version]
    network: none
    timeout: 3m
    stdout: {contains: "deepagents-code ${{ DEEPAGENTS_VERSION }}"}

  - name: the agent, the MCP client and the TUI import
    run:
      - /opt/deepagents/bin/python3
      - -c
      - import deepagents_code.agent, deepagents_code.app, deepagents_code.mcp_tools, mcp.client.stdio
    network: none
    timeout: 3m

  - name: the TUI's style sheet ships
    path: /opt/deepagents/lib/python3.13/site-packages/deepagents_code/app.tcss
    size: {min: 1}
