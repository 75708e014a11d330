# shellcheck shell=bash
# Each start_* installs a service, starts it on a free loopback port with its data in $SCRATCH,
# exports where to find it, and has it stopped when the script exits.

# service_folder NAME: a new folder that commands run by `unprivileged` can write to.
service_folder() {
    mkdir "$SCRATCH/$1"
    ((EUID != 0)) || chown nobody "$SCRATCH/$1"
    echo "$SCRATCH/$1"
}

# unprivileged COMMAND...: as `nobody` when the script runs as root, which some servers refuse to be.
unprivileged() {
    if ((EUID == 0)); then
        (cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
    else
        "$@"
    fi
}

start_postgres() {
    need_postgres
    local data port
    data=$(service_folder postgres)
    port=$(free_port)
    say "starting PostgreSQL on port $port"
    unprivileged initdb --pgdata="$data" --username=postgres --auth=trust --encoding=UTF8 --no-locale --no-sync >/dev/null
    cat >>"$data/postgresql.conf" <<EOF
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
max_connections = 400
fsync = off
EOF
    at_exit unprivileged pg_ctl stop --pgdata="$data" --mode=immediate --silent
    unprivileged pg_ctl start --pgdata="$data" --log="$data/log" --silent || die "PostgreSQL said: $(<"$data/log")"
    export CHAINTALLY_TEST_POSTGRES="postgres://postgres@127.0.0.1:$port/postgres"
}

start_rabbitmq() {
    need_rabbitmq
    local port
    port=$(free_port)
    say "starting RabbitMQ on port $port"
    mkdir "$SCRATCH/rabbitmq"
    background "$ROOT/scripts/rabbitmq" "$SCRATCH/rabbitmq" "$port"
    at_exit stop_script "$!"
    # On a busy machine Erlang needs more than the minute that `wait_until` allows.
    local script=$! deadline=$((SECONDS + 300))
    until [[ -e $SCRATCH/rabbitmq/ready ]]; do
        { ((SECONDS < deadline)) && kill -0 "$script"; } || die "RabbitMQ did not start"
        sleep 0.1
    done
    export CHAINTALLY_TEST_RABBITMQ="amqp://guest:guest@127.0.0.1:$port/%2f"
}

# stop_script PID: gives a script as long as it needs to stop what it has started.
stop_script() { kill "$1" && wait "$1"; } 2>/dev/null

# start_anvil [OPTION...]
start_anvil() {
    need_anvil
    local port
    port=$(free_port)
    background anvil --port "$port" "$@" >"$SCRATCH/anvil-$port.log" 2>&1
    wait_until anvil grep -q 'Listening on' "$SCRATCH/anvil-$port.log"
    export ANVIL_URL="http://127.0.0.1:$port"
}
