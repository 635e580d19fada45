name: Layerproof
description: Build Dockerfiles with caches on mounts, prove contracts on the images, report time and bytes for each line, and publish what passed.
branding: {icon: layers, color: blue}

inputs:
  # What to build.
  source:
    description: The project's folder.
    default: .
  engine:
    description: dagger, or buildkit for the command line with its layer cache.
    default: dagger
  images:
    description: The images to build, one on each line. The default is all.
    default: ""
  platforms:
    description: The platforms to build for, on lines or with commas. The default is those of the project file.
    default: ""
  build-args:
    description: Build arguments as [NAME:]KEY=VALUE, one on each line.
    default: ""
  secrets:
    description: Build secrets as ID=VALUE, one on each line. Put double quotes around an entry of several lines, and double those inside it.
    default: ""
  tags:
    description: Tags as [NAME=]REF, on lines or with commas, such as the output of docker/metadata-action.
    default: ""
  labels:
    description: Labels as [NAME:]KEY=VALUE, one on each line, such as the output of docker/metadata-action.
    default: ""
  annotations:
    description: Annotations for the manifests, written like labels.
    default: ""
  flags:
    description: More flags that both engines take, such as --locked, one on each line.
    default: ""
  cache:
    description: Whether to keep the cache mounts, the last report and BuildKit's layers between runs.
    default: "true"

  # Pull requests.
  compare:
    description: Whether to compare a pull request with its base.
    default: "false"
  compare-flags:
    description: Flags for that comparison, such as --max-size-increase=5% or --mode=warm, one on each line.
    default: ""
  comment:
    description: Whether to keep one comment on the pull request up to date, with the verdict and what changed in size.
    default: "false"
  token:
    description: "The token that writes that comment. It needs `pull-requests: write`."
    default: ${{ github.token }}

  # What becomes of images that passed.
  load:
    description: Whether to put them into the runner's Docker.
    default: "false"
  publish:
    description: Whether to push them.
    default: "false"
  sign:
    description: "How to sign what is pushed: false, true for keyless, or a key as cosign names one, such as env://COSIGN_KEY."
    default: "false"
  join:
    description: Build nothing, and publish the platforms in the artifacts that match this pattern as one image.
    default: ""
  promote:
    description: Build nothing, and give the tags to this published image, as REF@DIGEST.
    default: ""
  publish-flags:
    description: More flags for publishing or promoting, such as --no-tags or --require-contract, one on each line.
    default: ""

  # What is uploaded.
  artifact:
    description: The name under which the reports are uploaded. It also keeps the caches of several uses apart.
    default: layerproof
  upload-archives:
    description: Whether that artifact holds the images' archives too, for a later job with join.
    default: "false"

outputs:
  passed:
    description: true if every image was built and met its contract.
    value: ${{ steps.report.outputs.passed }}
  digests:
    description: 'Each platform''s digest, in JSON such as {"app": {"linux/amd64": "sha256:…"}}.'
    value: ${{ steps.report.outputs.digests }}
  index-digests:
    description: 'The digest that names each image with all its platforms, in JSON such as {"app": "sha256:…"}.'
    value: ${{ steps.report.outputs.index-digests }}
  archives:
    description: 'JSON such as {"app": "…/images/app.tar"}.'
    value: ${{ steps.report.outputs.archives }}
  out:
    description: The output folder.
    value: ${{ steps.prepare.outputs.out }}

# Inputs reach the scripts as variables, and never as shell text.
runs:
  using: composite
  steps:
    - id: prepare
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/prepare"'
      env:
        INPUT_ENGINE: ${{ inputs.engine }}
        INPUT_ARTIFACT: ${{ inputs.artifact }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_LOAD: ${{ inputs.load }}
        INPUT_PUBLISH: ${{ inputs.publish }}
        INPUT_SIGN: ${{ inputs.sign }}
        INPUT_JOIN: ${{ inputs.join }}
        INPUT_PROMOTE: ${{ inputs.promote }}
        INPUT_UPLOAD_ARCHIVES: ${{ inputs.upload-archives }}
        MATRIX_SIZE: ${{ strategy.job-total }}
        MATRIX_INDEX: ${{ strategy.job-index }}

    - if: steps.prepare.outputs.needs-cosign == 'true'
      uses: sigstore/cosign-installer@6f9f17788090df1f26f669e9d70d6ae9567deba6 # v4.1.2

    - if: steps.prepare.outputs.task == 'build' && inputs.cache == 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.prepare.outputs.work }}/cache
        key: ${{ steps.prepare.outputs.key }}-${{ github.job }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          ${{ steps.prepare.outputs.key }}-${{ github.job }}-
          ${{ steps.prepare.outputs.key }}-

    - id: build
      if: steps.prepare.outputs.task == 'build'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/build"'
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        INPUT_ENGINE: ${{ inputs.engine }}
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_IMAGES: ${{ inputs.images }}
        INPUT_PLATFORMS: ${{ inputs.platforms }}
        INPUT_BUILD_ARGS: ${{ inputs.build-args }}
        INPUT_SECRETS: ${{ inputs.secrets }}
        INPUT_TAGS: ${{ inputs.tags }}
        INPUT_LABELS: ${{ inputs.labels }}
        INPUT_ANNOTATIONS: ${{ inputs.annotations }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_COMPARE: ${{ inputs.compare }}
        INPUT_COMPARE_FLAGS: ${{ inputs.compare-flags }}
        INPUT_COMMENT: ${{ inputs.comment }}
        PULL_REQUEST_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}

    - if: steps.prepare.outputs.task == 'build' && inputs.cache == 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.prepare.outputs.work }}/cache
        key: ${{ steps.prepare.outputs.key }}-${{ github.job }}-${{ github.run_id }}-${{ github.run_attempt }}

    - if: steps.build.outputs.passed == 'true' && inputs.load == 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/load"'
      env:
        WORK: ${{ steps.prepare.outputs.work }}

    - if: steps.prepare.outputs.task == 'join'
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: ${{ inputs.join }}
        path: ${{ steps.prepare.outputs.work }}/platforms

    - if: steps.prepare.outputs.task != 'build' || steps.build.outputs.passed == 'true' && inputs.publish == 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/publish"'
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        TASK: ${{ steps.prepare.outputs.task }}
        INPUT_IMAGES: ${{ inputs.images }}
        INPUT_PLATFORMS: ${{ inputs.platforms }}
        INPUT_TAGS: ${{ inputs.tags }}
        INPUT_SIGN: ${{ inputs.sign }}
        INPUT_PROMOTE: ${{ inputs.promote }}
        INPUT_PUBLISH_FLAGS: ${{ inputs.publish-flags }}

    - id: upload
      if: always() && steps.prepare.outcome == 'success'
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.prepare.outputs.artifact }}
        path: ${{ steps.prepare.outputs.upload }}
        if-no-files-found: ignore

    # A name can be used once in a workflow run, and only the upload finds out that another job has taken it.
    - if: always() && steps.upload.outcome == 'failure'
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.prepare.outputs.spare-artifact }}
        path: ${{ steps.prepare.outputs.upload }}
        if-no-files-found: ignore

    - id: report
      if: always()
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/report"'
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        INPUT_SOURCE: ${{ inputs.source }}

    - if: always() && steps.prepare.outputs.task == 'build' && inputs.comment == 'true' && github.event.pull_request.number
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/comment"'
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        ARTIFACT: ${{ steps.prepare.outputs.artifact }}
        REPORT_OUTCOME: ${{ steps.report.outcome }}
        INPUT_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
