# Both sides work. Only "after" passes the first check.
version: 1
checks:
  - name: no layer holds a cache
    absent: [/root/.npm, /var/lib/apt/lists/*Packages*]

  - name: the compiler runs
    run: [/app/node_modules/.bin/tsc, --version]
    network: none
    stdout: {equals: Version 5.9.3}
