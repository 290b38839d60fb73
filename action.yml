name: Metal3 lab
description: Run commands on a devenv lab, which starts from a cached snapshot and is removed afterwards.

inputs:
  run:
    description: The shell commands. They find `devenv` on PATH, and the lab in KUBECONFIG and DEVENV_LAB.
    required: true
  options:
    description: Options for `devenv up`, separated by spaces.
    default: --platform fake --controllers all
  lab:
    description: The lab's name, which is also part of the name of the uploaded bundle.
    default: ci
  snapshot:
    description: Whether to cache the new lab, and to start from it next time.
    default: "true"

runs:
  using: composite
  steps:
    - id: keys
      shell: bash
      env:
        OPTIONS: ${{ inputs.options }}
        DEVENV_LAB: ${{ inputs.lab }}
      run: '"$GITHUB_ACTION_PATH/.github/lab.sh" keys'

    - id: downloads
      uses: actions/cache/restore@v4
      with:
        path: ~/.cache/devenv
        key: ${{ steps.keys.outputs.downloads }}

    - id: snapshot
      if: inputs.snapshot == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.keys.outputs.file }}
        key: ${{ steps.keys.outputs.snapshot }}

    - shell: bash
      env:
        OPTIONS: ${{ inputs.options }}
        DEVENV_LAB: ${{ inputs.lab }}
        SNAPSHOT: ${{ inputs.snapshot == 'true' && steps.keys.outputs.file || '' }}
      run: '"$GITHUB_ACTION_PATH/.github/lab.sh" up'

    # Before the commands, so that a job whose tests fail fills the caches too.
    - if: steps.downloads.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ~/.cache/devenv
        key: ${{ steps.keys.outputs.downloads }}

    - if: inputs.snapshot == 'true' && steps.snapshot.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.keys.outputs.file }}
        key: ${{ steps.keys.outputs.snapshot }}

    - shell: bash
      env:
        COMMANDS: ${{ inputs.run }}
        DEVENV_LAB: ${{ inputs.lab }}
      run: '"$GITHUB_ACTION_PATH/.github/lab.sh" run'

    - if: failure()
      shell: bash
      env:
        DEVENV_LAB: ${{ inputs.lab }}
      run: '"$GITHUB_ACTION_PATH/.github/lab.sh" bundle'

    - if: failure()
      uses: actions/upload-artifact@v4
      with:
        name: devenv-${{ inputs.lab }}-${{ github.job }}-${{ strategy.job-index }}-${{ github.run_attempt }}
        path: ${{ runner.temp }}/devenv-${{ inputs.lab }}.tar.gz

    - if: always()
      shell: bash
      env:
        DEVENV_LAB: ${{ inputs.lab }}
      run: '"$GITHUB_ACTION_PATH/.github/lab.sh" down'
