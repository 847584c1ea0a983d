#!/bin/sh
# Installs what the tests, the demo and the benchmarks need and this machine lacks. Does nothing if all is there.
set -eu
cd "$(dirname "$0")/../.."

# Only the tests need a browser.
purpose=${1:-}

fail() {
  echo "setup: $*" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

missing_packages() {
  command -v make >/dev/null || echo make
  command -v gcc >/dev/null || echo gcc
  [ -f /usr/include/stdio.h ] || echo libc6-dev
  command -v redis-server >/dev/null || echo redis-server
  command -v pgbouncer >/dev/null || [ -x /usr/sbin/pgbouncer ] || echo pgbouncer
  command -v git >/dev/null || echo git
  command -v openssl >/dev/null || echo openssl
  [ "$purpose" != tests ] || command -v chromium >/dev/null || echo chromium
  # Whoever sets PG_CONFIG has brought a PostgreSQL of their own.
  [ -z "${PG_CONFIG:-}" ] || return 0
  [ -x /usr/lib/postgresql/15/bin/initdb ] || echo postgresql-15
  [ -f /usr/include/postgresql/15/server/postgres.h ] || echo postgresql-server-dev-15
  [ -f /usr/include/postgresql/libpq-fe.h ] || echo libpq-dev
}

install_packages() {
  command -v apt-get >/dev/null || fail "install the equivalents of these Debian packages, and set PG_CONFIG: $*"
  [ "$(id -u)" = 0 ] || command -v sudo >/dev/null || fail "as root, run: apt-get install $*"
  echo "setup: installing $*"
  as_root apt-get update -qq
  apt-cache show "$@" >/dev/null 2>&1 ||
    fail "apt does not offer $*. Debian 12 does; elsewhere add PostgreSQL's own apt repository, or set PG_CONFIG."

  # Debian would otherwise create a cluster and leave it running.
  no_cluster=/etc/postgresql-common/createcluster.d/sift-setup.conf
  # It would start Redis and PgBouncer too, now and at every boot.
  no_start=/usr/sbin/policy-rc.d
  [ ! -e "$no_start" ] || no_start=
  trap 'as_root rm -f "$no_cluster" ${no_start:+"$no_start"}' EXIT
  trap 'exit 130' INT TERM HUP
  as_root mkdir -p "$(dirname "$no_cluster")"
  echo 'create_main_cluster = false' | as_root tee "$no_cluster" >/dev/null
  if [ -n "$no_start" ]; then
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$no_start" >/dev/null
    as_root chmod 755 "$no_start"
  fi
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
  for package in "$@"; do
    case $package in redis-server | pgbouncer)
      as_root update-rc.d "$package" disable
      [ ! -d /run/systemd/system ] || as_root systemctl disable --now "$package"
      ;;
    esac
  done
}

packages=$(missing_packages)
# shellcheck disable=SC2086
[ -z "$packages" ] || install_packages $packages
npm ls --include=dev >/dev/null 2>&1 || npm ci --include=dev --no-audit --no-fund
