#!/bin/sh
# Installs the sift command as PREFIX/bin/sift. Usage: install-command.sh SOURCE PREFIX
# SOURCE is a git URL, or a checkout in which `npm ci` has been run.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

npm pack --silent --pack-destination "$scratch" "$1"
npm install --global --prefix "$2" --ignore-scripts --no-audit --no-fund "$scratch"/*.tgz
