version: 1
include: [../shared.yaml]
checks:
  - name: no layer holds a secret
    secrets: none

  - name: the home folder starts empty
    tree: /sandbox
    owner: sandbox:sandbox
    entries: []

  - name: the download is within budget
    budget: {download: 102MB}
    when: {platform: [linux/amd64]}
