version: 1
name: recursive-chown
images:
  app:
    dockerfile: Dockerfile
    contract: ../contract.yaml
