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

# An FTP server that also speaks FTPS, and OpenSSH for SFTP. Both serve $CHAINTALLY_TEST_FILES/root;
# beside it are ca.pem, known_hosts and the client's key, whose passphrase is "passphrase".
start_file_servers() {
    need_file_servers
    export CHAINTALLY_TEST_FILES=$SCRATCH/files
    mkdir -p "$CHAINTALLY_TEST_FILES/root"
    start_ftp "$CHAINTALLY_TEST_FILES"
    start_sftp "$CHAINTALLY_TEST_FILES"
}

start_ftp() {
    local folder=$1 port certify=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
    port=$(free_port)
    say "starting FTP on port $port"
    "${certify[@]}" -subj /CN=authority -keyout "$folder/ca.key" -out "$folder/ca.pem" 2>/dev/null
    "${certify[@]}" -subj /CN=stranger -keyout "$folder/stranger.key" -out "$folder/stranger.pem" 2>/dev/null
    "${certify[@]}" -subj /CN=server -keyout "$folder/ftp.key" -out "$folder/ftp.pem" -CA "$folder/ca.pem" \
        -CAkey "$folder/ca.key" -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>/dev/null
    background "$TOOLS/ftp/bin/python" "$ROOT/tests/ftp_server.py" "$folder" "$port" >"$folder/ftp.log" 2>&1
    wait_until FTP grep -q 'starting FTP' "$folder/ftp.log"
    export CHAINTALLY_TEST_FTP_PORT=$port
}

start_sftp() {
    local folder=$1 port
    port=$(free_port)
    say "starting OpenSSH on port $port"
    ssh-keygen -q -t ed25519 -N '' -f "$folder/host_key"
    ssh-keygen -q -t ed25519 -N passphrase -a 1 -f "$folder/client_key"
    echo "* $(<"$folder/host_key.pub")" >"$folder/known_hosts"
    cat >"$folder/sshd_config" <<EOF
ListenAddress 127.0.0.1:$port
HostKey $folder/host_key
AuthorizedKeysFile $folder/client_key.pub
AuthenticationMethods publickey
StrictModes no
PidFile none
MaxStartups 100
DisableForwarding yes
Subsystem sftp internal-sftp
ForceCommand internal-sftp
EOF
    # As root it confines itself to this empty folder, which its system service would have made.
    ((EUID != 0)) || mkdir -p /run/sshd
    background /usr/sbin/sshd -D -e -f "$folder/sshd_config" 2>"$folder/sshd.log"
    wait_until OpenSSH grep -q 'Server listening' "$folder/sshd.log"
    CHAINTALLY_TEST_SFTP_USER=$(id -un)
    export CHAINTALLY_TEST_SFTP_PORT=$port CHAINTALLY_TEST_SFTP_USER
}

start_mariadb() {
    need_mariadb
    local data=$SCRATCH/mariadb port
    local options=(--no-defaults --datadir="$data" --user="$(id -un)" --innodb-log-file-size=8M --innodb-flush-method=nosync)
    port=$(free_port)
    say "starting MariaDB on port $port"
    mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal --skip-test-db >/dev/null
    background mariadbd "${options[@]}" --bind-address=127.0.0.1 --port="$port" --socket="$data/socket" >"$data.log" 2>&1
    wait_until MariaDB grep -q 'ready for connections' "$data.log"
    export CHAINTALLY_TEST_MYSQL="mysql://root@127.0.0.1:$port"
}
