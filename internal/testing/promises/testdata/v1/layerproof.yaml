version: 1
name: stored
images:
  base:
    dockerfile: Dockerfile
    target: base
    platforms: [linux/amd64]
    caches: off
    publish: registry.example/team/base:latest
  app:
    dockerfile: Dockerfile
    context: .
    args: {VERSION: "1"}
    labels: {team: shop}
    contract: contract.yaml
    caches: {apt: on, stages: {base: {npm: off}}, custom: {a: {env: A_CACHE}, b: {path: /b}}}
    secrets: {a: {env: TOKEN}, b: {file: Dockerfile}}
    prune: true
replace:
  registry.example/team/base: base
