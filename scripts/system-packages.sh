#!/bin/sh
# Install the missing system packages of one group with apt or Homebrew.
# Usage: system-packages.sh [services|compiler|tests]
set -eu
. scripts/package-managers.sh

apt_packages=""
brew_packages=""

# Add $1 to the apt packages and $2 to the Homebrew formulae.
require_package() {
    apt_packages="${apt_packages:+$apt_packages }$1"
    brew_packages="${brew_packages:+$brew_packages }$2"
}

has_postgres_server() {
    for server in "$(command -v postgres || true)" /usr/lib/postgresql/*/bin/postgres \
        /usr/pgsql-*/bin/postgres /opt/homebrew/opt/postgresql*/bin/postgres \
        /usr/local/opt/postgresql*/bin/postgres; do
        [ -x "$server" ] && "$server" --version | grep -qE '\) (1[5-9]|[2-9][0-9])' && return 0
    done
    return 1
}

has_chromium() {
    has_command chromium || has_command chromium-browser || has_command google-chrome ||
        [ -d /Applications/Chromium.app ]
}

case "${1:-services}" in
services)
    has_postgres_server || require_package postgresql postgresql@17
    has_command mvn || require_package maven maven
    ;;
compiler)
    # Faust has no wheel for Arm, and builds from source there.
    [ "$(uname -m)" = x86_64 ] || has_command cc || require_package build-essential gcc
    ;;
tests)
    has_chromium || require_package chromium chromium
    has_command kcat || require_package kcat kcat
    ;;
*)
    echo "Unknown package group '$1': expected services, compiler or tests." >&2
    exit 2
    ;;
esac
[ -z "$apt_packages" ] || install_system_packages "$apt_packages" "$brew_packages"
