version: 1
name: late-cleanup
images:
  app:
    dockerfile: Dockerfile
    contract: ../contract.yaml
