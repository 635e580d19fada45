version: 1
name: agent-sandboxes
images:
  base:
    dockerfile: base/Dockerfile
    contract: base/contract.yaml
    layers: stable
  openclaw:
    dockerfile: openclaw/Dockerfile
    contract: openclaw/contract.yaml
    layers: stable
  hermes:
    dockerfile: hermes/Dockerfile
    contract: hermes/contract.yaml
    layers: stable
  deepagents:
    dockerfile: deepagents/Dockerfile
    contract: deepagents/contract.yaml
    layers: stable
