# shellcheck shell=bash
# Gives a script that sources any file in this folder the lab's settings, under metal3-dev-env's names.
eval "$(CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && DEVENV_PREFER_HOST_LAB=${DEVENV_PREFER_HOST_LAB:-true} ./devenv-cli env || echo "return $?")"
# Such scripts expect kubectl and clusterctl to be installed.
[[ -z ${DEVENV_TOOLS:-} || :$PATH: == *":$DEVENV_TOOLS:"* ]] || PATH+=:$DEVENV_TOOLS
