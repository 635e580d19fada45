# Both sides end with the same owners, and work. Only "after" passes the first check.
version: 1
checks:
  - name: no file is stored twice
    budget: {hidden: 2MB}

  - name: the app is its user's, and closed to others
    tree: /app
    owner: app:app
    forbid: 0007

  - name: the compiler runs
    run: [/app/node_modules/.bin/tsc, --version]
    network: none
    stdout: {equals: Version 5.9.3}
