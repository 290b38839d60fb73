#!/bin/sh
# Ironic makes its ISOs with a program of this name, which few systems still have.

command -v xorriso >/dev/null && exec xorriso -as mkisofs "$@"

# Only a lab of fake nodes may lack xorriso. They run no boot loader, so the options for booting are dropped.
while [ $# -gt 1 ]; do
    case $1 in
    -o) output=$2 ;;
    -V) label=$2 ;;
    esac
    shift
done
exec "$DEVENV_PYCDLIB" -quiet -r -V "$label" -o "$output" "$1"
