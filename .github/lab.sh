#!/bin/bash
# The steps of action.yml. They are in a script so that the tests can run them.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
read -ra options <<<"${OPTIONS:-}"

devenv() { "$checkout/devenv-cli" "$@"; }
digest() { sha256sum | cut -c 1-16; }

case $1 in
keys)
    sources=$(cd "$checkout" && find devenv/pins vm-setup -type f ! -name '*.pyc' | sort | xargs cat | digest)
    lab=$(devenv env "${options[@]}" | digest)
    {
        echo "downloads=devenv-$sources-$lab"
        echo "snapshot=devenv-snapshot-$sources-$lab"
        echo "file=$RUNNER_TEMP/devenv-$DEVENV_LAB.snapshot"
    } >>"$GITHUB_OUTPUT"
    ;;
up)
    if [[ -f $SNAPSHOT ]]; then
        devenv up "${options[@]}" --from "$SNAPSHOT" && exit
        # It no longer fits, as when a checkout has dropped an API version.
        echo "::warning::devenv could not start from the cached snapshot, and builds the lab anew"
        devenv down --purge
    fi
    devenv up "${options[@]}"
    if [[ -n $SNAPSHOT && ! -f $SNAPSHOT ]]; then
        devenv snapshot save new --replace
        devenv snapshot export new "$SNAPSHOT"
    fi
    ;;
run)
    variables=$(devenv env)
    eval "$variables"
    mkdir -p "$RUNNER_TEMP/devenv-bin"
    printf '#!/bin/bash\nexec %q "$@"\n' "$checkout/devenv-cli" >"$RUNNER_TEMP/devenv-bin/devenv"
    chmod +x "$RUNNER_TEMP/devenv-bin/devenv"
    PATH=$RUNNER_TEMP/devenv-bin:$PATH exec bash -eo pipefail -c "$COMMANDS"
    ;;
bundle) devenv logs --bundle "$RUNNER_TEMP/devenv-$DEVENV_LAB.tar.gz" ;;
down) devenv down --purge ;;
esac
