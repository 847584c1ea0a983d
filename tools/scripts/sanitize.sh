#!/bin/sh
# Runs tests on a shim that is built with UndefinedBehaviorSanitizer, and fails on any report. The sandbox turns
# assertions on too, as for every test.
# AddressSanitizer would have to be preloaded, and Debian's postgres hangs at start-up with it.
set -eu
cd "$(dirname "$0")/../.."
[ $# -gt 0 ] || set -- test/integration/shim test/integration/foreign test/integration/capture test/integration/server

reports=$(mktemp -d)
# The cluster may run as another user.
chmod 1733 "$reports"
clean() { rm -f fdw-shim/*.o fdw-shim/*/*.o fdw-shim/*.so; }
trap 'clean; rm -rf "$reports"' EXIT
trap 'exit 130' INT TERM HUP
clean

status=0
export UBSAN_OPTIONS="log_path=$reports/report:print_stacktrace=1"
COPT='-fsanitize=undefined -fno-omit-frame-pointer' npx vitest run "$@" || status=$?
if ! grep -qa __ubsan_handle fdw-shim/sift_fdw.so; then
  echo 'sanitize: the shim was not built with the sanitizer' >&2
  exit 1
fi
if ! grep -qa FailedAssertion fdw-shim/sift_fdw.so; then
  echo 'sanitize: the shim was not built with assertions' >&2
  exit 1
fi
if [ -n "$(ls "$reports")" ]; then
  cat "$reports"/* >&2
  exit 1
fi
echo 'sanitize: no reports'
exit "$status"
