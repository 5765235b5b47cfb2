#!/bin/sh
# Append to .env a random value for each password that docker-compose.yml requires and .env lacks.
set -eu
umask 077
touch .env
for variable in POSTGRES_PASSWORD METABASE_PASSWORD METABASE_DATABASE_PASSWORD METABASE_ENCRYPTION_KEY; do
    grep -q "^$variable=." .env && continue
    [ -z "$(tail -c 1 .env)" ] || echo >>.env
    # Hexadecimal needs no escaping in a URL. Metabase requires at least one digit.
    echo "$variable=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')0" >>.env
done
