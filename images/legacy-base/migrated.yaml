# What must have become of this fixture's data, once OpenClaw's state is prepared on it.
version: 1
include: [../openclaw/state.yaml]
checks:
  - name: the data moved, dot files included
    run: [cat, .env, workspace/.notes/.keep, agents/main/session.txt, workspace/50/100.txt]
    workdir: /sandbox/.openclaw
    network: none
    stdout: {equals: "LEGACY=1\nnested\nsession\n100"}

  - name: the links into the old tree became folders
    path: /sandbox/.openclaw/{agents,extensions,workspace}
    type: dir

  - name: a link within the data follows it
    path: /sandbox/.openclaw/workspace/main-agent
    target: /sandbox/.openclaw/agents/main

  - name: a program still runs, for the group too
    run: [/sandbox/.openclaw/extensions/demo/tool]
    user: gateway
    network: none
    stdout: {equals: tool}
