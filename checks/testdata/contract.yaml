version: 1
checks:
  - content: /app/VERSION
    equals: ${{ VERSION }}
  - absent: /root/.npmrc
