apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}-scripts
data:
  # A Service takes a moment to reach a pod that has just become ready.
  common: |
    export PGCONNECT_TIMEOUT=10
    await_server() {
      tries=0
      until pg_isready --quiet --dbname=postgres; do
        tries=$((tries + 1))
        if [ "$tries" -ge 15 ]; then
          echo "The server at $PGHOST does not answer."
          return 1
        fi
        sleep 2
      done
    }
    # Long statements are the point here, whatever limits the server sets for applications.
    sql() {
      PGOPTIONS='--statement_timeout=0 --client_min_messages=warning' \
        psql --dbname=template1 --no-psqlrc --quiet --no-align --tuples-only --set=ON_ERROR_STOP=1 "$@"
    }

  # The arguments are the new settings. It runs in the new image, before the server is touched.
  check: |
    . /scripts/common
    touch postgresql.conf
    postgres -C port -D . "$@" >/dev/null
    echo "The settings are valid."

    # The change may be what brings a failed server back.
    await_server || exit 0
    have=$(sql --command='SHOW server_version_num')
    want=$(postgres -C server_version_num -D .)
    if [ $((have / 10000)) != $((want / 10000)) ]; then
      echo "The data is of PostgreSQL $((have / 10000)), which the image's $((want / 10000)) cannot read. Set the image back."
      exit 1
    fi

  # The argument is how many backups stay.
  backup: |
    . /scripts/common
    await_server
    file=$(date -u +%Y%m%dT%H%M%SZ).dump
    # Only a whole dump gets a name that restore would pick, or pushes an older one out.
    trap 'rm -f partial' EXIT
    pg_dump --format=custom --file=partial
    mv partial "$file"
    ls -r ./*.dump | tail -n "+$(($1 + 1))" | xargs rm -f
    echo "Wrote $file. The backups are:"
    ls -lh -- *.dump

  # The argument is a backup's name, or "latest". The live database is replaced only once all of it has loaded.
  restore: |
    . /scripts/common
    file=$1
    if [ "$file" = latest ]; then
      file=$(ls | grep '\.dump$' | tail -n 1)
    fi
    if [ ! -f "./$file" ]; then
      echo "There is no backup \"$1\". The volume holds:"
      ls -lh
      exit 1
    fi
    await_server
    live=$PGDATABASE new=${PGDATABASE}_restoring old=${PGDATABASE}_before_restore
    trap 'sql --command="ALTER DATABASE \"$live\" ALLOW_CONNECTIONS true" --command="DROP DATABASE IF EXISTS $new"' EXIT
    trap 'exit 1' INT TERM
    sql --command="DROP DATABASE IF EXISTS $new WITH (FORCE)" --command="CREATE DATABASE $new TEMPLATE template0"
    pg_restore --exit-on-error --dbname="$new" "./$file"
    vacuumdb --quiet --analyze-only "$new"

    sql <<SQL >/dev/null
    SELECT 'CREATE DATABASE "$live" TEMPLATE template0' WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = '$live') \gexec
    DROP DATABASE IF EXISTS $old WITH (FORCE);
    ALTER DATABASE "$live" ALLOW_CONNECTIONS false;
    SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '$live';
    BEGIN;
    ALTER DATABASE "$live" RENAME TO $old;
    ALTER DATABASE $old ALLOW_CONNECTIONS true;
    ALTER DATABASE $new RENAME TO "$live";
    COMMIT;
    SQL
    echo "Restored $file. What it replaced is in the database $old."
