name: Layerproof
description: Build Dockerfiles with caches on mounts, prove contracts on the images, and report time and bytes for each line.
branding: {icon: layers, color: blue}

inputs:
  source:
    description: The project's folder.
    default: .
  engine:
    description: dagger, or buildkit for the command line with its layer cache.
    default: dagger
  images:
    description: The images to build, one on each line. The default is all.
    default: ""
  build-args:
    description: Build arguments as [NAME:]KEY=VALUE, one on each line.
    default: ""
  flags:
    description: More flags that both engines take, such as --locked or --platform=linux/arm64, one on each line.
    default: ""
  cache:
    description: Whether to keep the cache mounts, and BuildKit's layers, between runs.
    default: "true"
  compare:
    description: Whether to compare a pull request with its base.
    default: "false"
  compare-flags:
    description: Flags for that comparison, such as --max-size-increase=5% or --mode=warm, one on each line.
    default: ""
  artifact:
    description: The name under which the reports are uploaded. It also keeps the caches of several uses apart.
    default: layerproof

outputs:
  passed:
    description: true if every image was built and met its contract.
    value: ${{ steps.report.outputs.passed }}
  digests:
    description: 'JSON such as {"app": {"linux/amd64": "sha256:…"}}.'
    value: ${{ steps.report.outputs.digests }}
  archives:
    description: 'JSON such as {"app": "…/images/app.tar"}.'
    value: ${{ steps.report.outputs.archives }}
  out:
    description: The output folder.
    value: ${{ steps.prepare.outputs.out }}

runs:
  using: composite
  steps:
    - if: inputs.engine == 'buildkit'
      uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        cache: false

    # Inputs reach the scripts as variables, and never as shell text.
    - id: prepare
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/prepare"'
      env:
        LAYERPROOF_ENGINE: ${{ inputs.engine }}
        LAYERPROOF_ARTIFACT: ${{ inputs.artifact }}

    - if: inputs.cache == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.work }}/cache
        key: ${{ steps.prepare.outputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.prepare.outputs.key }}-

    - id: build
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/build"'
      env:
        LAYERPROOF_ENGINE: ${{ inputs.engine }}
        LAYERPROOF_WORK: ${{ steps.prepare.outputs.work }}
        LAYERPROOF_SOURCE: ${{ inputs.source }}
        LAYERPROOF_IMAGES: ${{ inputs.images }}
        LAYERPROOF_BUILD_ARGS: ${{ inputs.build-args }}
        LAYERPROOF_FLAGS: ${{ inputs.flags }}
        LAYERPROOF_KEEP: ${{ inputs.cache }}
        LAYERPROOF_COMPARE: ${{ inputs.compare }}
        LAYERPROOF_COMPARE_FLAGS: ${{ inputs.compare-flags }}
        LAYERPROOF_BASE: ${{ github.event.pull_request.base.sha }}

    - if: inputs.cache == 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.prepare.outputs.work }}/cache
        key: ${{ steps.prepare.outputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}

    - if: always()
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: |
          ${{ steps.prepare.outputs.out }}
          !${{ steps.prepare.outputs.out }}/**/*.tar
        if-no-files-found: ignore

    - id: report
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/report"'
      env:
        LAYERPROOF_ENGINE: ${{ inputs.engine }}
        LAYERPROOF_WORK: ${{ steps.prepare.outputs.work }}
        LAYERPROOF_SOURCE: ${{ inputs.source }}
