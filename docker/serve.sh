#!/bin/sh
# Prepares the database, then becomes the server.
set -eu

# PostgreSQL is in another container, so the server needs TLS. The password's proof is bound to the certificate, which
# can therefore be self-signed, and new at each start.
if [ -z "${SIFT_TLS_CERT:-}" ]; then
  folder=$(mktemp -d)
  export SIFT_TLS_CERT="$folder/sift.crt" SIFT_TLS_KEY="$folder/sift.key"
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=sift \
    -keyout "$SIFT_TLS_KEY" -out "$SIFT_TLS_CERT"
fi

sift init >&2
exec sift serve "$@"
