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

  - name: the download is within budget
    budget: {download: 102MB}
    when: {platform: [linux/amd64]}
