version: 1
checks:
  - {content: /srv/index.html, contains: Hello}
  - {content: /etc/passwd, contains: "web:"}
