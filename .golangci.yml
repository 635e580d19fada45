version: "2"
run:
  timeout: 10m
linters:
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        # These write to a buffer, whose Flush reports the failure, or to a stream that has no one left to tell.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    modernize:
      # It would have a builder for every short message that is put together in a loop.
      disable: [stringsbuilder]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: lax
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
