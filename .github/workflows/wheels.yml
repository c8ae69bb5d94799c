# Builds on your own Windows and Linux runners. docs/runner.md sets them up.
name: Wheels

# Only people with write access can start it, so no fork's code reaches the runners.
on:
  workflow_dispatch:
    inputs:
      platform:
        description: The runners to build on
        type: choice
        options: [windows, linux, none]
      jaxlib:
        description: Releases, such as 0.4.11,0.4.14. An empty field takes jaxwright.toml's.
      cuda:
        description: CUDA versions
      cudnn:
        description: cuDNN versions
      rocm:
        description: ROCm versions
      python:
        description: Python versions
      rebuild:
        description: Replace a listed wheel, under the next build tag
        type: boolean
      yank:
        description: Published wheels to yank, with spaces between. To build nothing, choose the platform none.
      reason:
        description: What installers are to say of those
      remove:
        description: Published wheels to take off the host, with spaces between

permissions:
  contents: read

concurrency: wheels

env:
  JAXWRIGHT_JAXLIB: ${{ inputs.jaxlib }}
  JAXWRIGHT_CUDA: ${{ inputs.cuda }}
  JAXWRIGHT_CUDNN: ${{ inputs.cudnn }}
  JAXWRIGHT_PYTHON: ${{ inputs.python }}
  JAXWRIGHT_ROCM: ${{ inputs.rocm }}
  JAXWRIGHT_PLATFORM: ${{ inputs.platform }}

jobs:
  plan:
    if: inputs.platform != 'none'
    runs-on: ubuntu-latest
    outputs:
      groups: ${{ steps.plan.outputs.groups }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install .
      - id: plan
        name: Group the builds that share their compiles
        run: |
          jaxwright plan --json > plan.json
          echo "groups=$(jq --compact-output 'map(.group) | unique' plan.json)" >> "$GITHUB_OUTPUT"

  build:
    needs: plan
    runs-on: [self-hosted, "${{ inputs.platform }}", x64]
    timeout-minutes: 1440
    strategy:
      fail-fast: false
      matrix:
        group: ${{ fromJSON(needs.plan.outputs.groups) }}
    env:
      GROUP: ${{ matrix.group }}
      REBUILD: ${{ inputs.rebuild && '--rebuild' || '' }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # Like the root, each group's part of the index lies outside the checkout, and so outlives the job.
      - name: Set up on Windows
        if: inputs.platform == 'windows'
        shell: cmd
        run: |
          echo JAXWRIGHT_WHEELS=C:\jw-wheels\%GROUP%>> "%GITHUB_ENV%"
          echo %CD%\.venv\Scripts>> "%GITHUB_PATH%"
          python -m venv .venv && .venv\Scripts\python -m pip install .
      - name: Set up on Linux
        if: inputs.platform == 'linux'
        shell: bash
        run: |
          echo "JAXWRIGHT_WHEELS=$HOME/jw-wheels/$GROUP" >> "$GITHUB_ENV"
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
          python3 -m venv .venv && .venv/bin/python -m pip install .
      - name: Fetch CUDA and cuDNN
        if: vars.ACCEPT_NVIDIA_LICENSE == 'true' && contains(matrix.group, '-cu')
        run: jaxwright fetch --accept-nvidia-license

      - name: Build on Windows
        if: inputs.platform == 'windows'
        shell: cmd
        run: if defined REBUILD (jaxwright build --only %GROUP% --rebuild) else (jaxwright build --only %GROUP%)
        env:
          JAXWRIGHT_REMOTE_CACHE: ${{ secrets.REMOTE_CACHE }}
      - name: Build on Linux
        if: inputs.platform == 'linux'
        shell: bash
        run: jaxwright build --only "$GROUP" ${REBUILD:+"$REBUILD"}
        env:
          JAXWRIGHT_REMOTE_CACHE: ${{ secrets.REMOTE_CACHE }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: index-${{ matrix.group }}
          path: ${{ env.JAXWRIGHT_WHEELS }}
          compression-level: 0
          retention-days: 3
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: logs-${{ matrix.group }}
          path: build/*/build.log

  publish:
    needs: [plan, build]
    # The wheels of a matrix that failed in part are still published.
    if: ${{ !cancelled() && needs.plan.result != 'failure' }}
    runs-on: ubuntu-latest
    env:
      YANK: ${{ inputs.yank }}
      REASON: ${{ inputs.reason }}
      REMOVE: ${{ inputs.remove }}
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install .
      - uses: actions/download-artifact@v4
        if: needs.plan.result == 'success'
        with:
          pattern: index-*
          path: parts
      - name: Make one index of the runners' parts
        run: |
          mkdir -p parts
          find parts -name ledger.jsonl -printf '%h\n' | while read -r part; do
            jaxwright publish --wheels "$part" --to wheels
          done
          jaxwright index
      - name: Publish through rclone
        if: vars.PUBLISH_TO != ''
        env:
          PUBLISH_TO: ${{ vars.PUBLISH_TO }}
          CONFIG: ${{ secrets.RCLONE_CONFIG }}
          RCLONE_CONFIG: ${{ runner.temp }}/rclone.conf
        run: |
          printf '%s\n' "$CONFIG" > "$RCLONE_CONFIG"
          read -ra names <<< "$YANK"
          if (( ${#names[@]} )); then
            jaxwright yank --publish-to "$PUBLISH_TO" "${names[@]/#/--wheel=}" ${REASON:+"--reason=$REASON"}
          fi
          read -ra names <<< "$REMOVE"
          if (( ${#names[@]} )); then
            jaxwright remove --publish-to "$PUBLISH_TO" "${names[@]/#/--wheel=}"
          fi
          jaxwright publish --to "$PUBLISH_TO"
      - name: Publish to GitHub Releases and Pages
        if: vars.PUBLISH_TO == ''
        env:
          GH_TOKEN: ${{ github.token }}
        run: bash .github/publish-release.sh
