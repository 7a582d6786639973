name: auditor check
description: Predicts which pods would stay Pending under Karpenter, and annotates the lines that cause it.
inputs:
  paths:
    description: Files and folders, one a line. By default, `paths` of auditor.toml.
    default: ""
  args:
    description: Further flags for `auditor check`, quoted as in a shell.
    default: ""
  sarif-file:
    description: Also write SARIF to this file, for github/codeql-action/upload-sarif.
    default: ""
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install auditor
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/auditor"
        "$RUNNER_TEMP/auditor/bin/python" -m pip install --quiet \
          --constraint "$GITHUB_ACTION_PATH/requirements.lock" "${GITHUB_ACTION_PATH}[dra]"
    - name: Check
      shell: bash
      # Inputs reach the script as variables, so that the shell never runs anything in them.
      env:
        PATHS: ${{ inputs.paths }}
        ARGS: ${{ inputs.args }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        words=$(printf '%s' "$ARGS" | xargs printf '%s\n')
        flags=() paths=()
        while IFS= read -r word; do [ -z "$word" ] || flags+=("$word"); done <<< "$words"
        while IFS= read -r path; do [ -z "$path" ] || paths+=("$path"); done <<< "$PATHS"
        check() { "$RUNNER_TEMP/auditor/bin/auditor" check "${flags[@]}" "$@" -- "${paths[@]}"; }

        status=0
        check --format github || status=$?
        check --format markdown >> "$GITHUB_STEP_SUMMARY" 2> /dev/null || true
        [ -z "$SARIF_FILE" ] || check --format sarif --output "$SARIF_FILE" --fail-on never
        exit "$status"
