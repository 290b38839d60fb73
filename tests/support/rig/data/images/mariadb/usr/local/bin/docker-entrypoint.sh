#!/bin/bash
# Creates the database and its user on the first start, from the official image's variables or their _FILE forms.
set -euo pipefail
[[ $1 != -* ]] || set -- mariadbd "$@"
[[ $1 == mariadbd ]] || exec "$@"
shift

for name in MARIADB_{ROOT_PASSWORD,DATABASE,USER,PASSWORD}; do
  file=${name}_FILE
  if [[ ${!file:-} ]]; then declare "$name=$(<"${!file}")"; fi
done

quoted() {
  local text=${1//\\/\\\\}
  echo "'${text//\'/\'\'}'"
}

first_statements() {
  echo "ALTER USER root@localhost IDENTIFIED BY $(quoted "${MARIADB_ROOT_PASSWORD:-}");"
  [[ -z ${MARIADB_DATABASE:-} ]] || echo "CREATE DATABASE \`$MARIADB_DATABASE\`;"
  [[ ${MARIADB_USER:-} && ${MARIADB_PASSWORD:-} ]] || return 0
  echo "CREATE USER $(quoted "$MARIADB_USER")@'%' IDENTIFIED BY $(quoted "$MARIADB_PASSWORD");"
  [[ -z ${MARIADB_DATABASE:-} ]] || echo "GRANT ALL ON \`$MARIADB_DATABASE\`.* TO $(quoted "$MARIADB_USER")@'%';"
}

id mysql &>/dev/null || useradd --system mysql
install -d -o mysql /run/mysqld /var/lib/mysql
options=(--no-defaults --user=mysql --datadir=/var/lib/mysql --skip-name-resolve)
if [[ ! -d /var/lib/mysql/mysql ]]; then
  if [[ ${MARIADB_RANDOM_ROOT_PASSWORD:-} ]]; then MARIADB_ROOT_PASSWORD=$(mcookie); fi
  if [[ -z ${MARIADB_ROOT_PASSWORD:-}${MARIADB_ALLOW_EMPTY_ROOT_PASSWORD:-} ]]; then
    echo "set MARIADB_ROOT_PASSWORD, MARIADB_RANDOM_ROOT_PASSWORD or MARIADB_ALLOW_EMPTY_ROOT_PASSWORD" >&2
    exit 1
  fi
  mariadb-install-db "${options[@]}" --skip-test-db >/dev/null
  first_statements >/run/mysqld/first.sql
  options+=(--init-file=/run/mysqld/first.sql)
fi
exec mariadbd "${options[@]}" "$@"
