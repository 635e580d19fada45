version: 1
name: agent-sandboxes
images:
  base:
    dockerfile: base/Dockerfile
    contract: base/contract.yaml
  openclaw:
    dockerfile: openclaw/Dockerfile
    contract: openclaw/contract.yaml
  hermes:
    dockerfile: hermes/Dockerfile
    contract: hermes/contract.yaml
  deepagents:
    dockerfile: deepagents/Dockerfile
    contract: deepagents/contract.yaml
