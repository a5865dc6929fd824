# shellcheck shell=bash
# The far end of a connection. It runs one request at a time, and ends when its input closes or falls silent.

PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
lock_file=/run/pki-rollout.lock
has_lock=

# A step that has begun is finished, even if the other end is gone.
trap : HUP PIPE

# step FUNCTION ARGUMENT...: what it starts must not inherit the connection or the lock.
step() {
    local output
    output=$(
        exec 2>&1 </dev/null 9>&-
        set -e
        "$@"
    )
    reply $? "$output"
}

reply() {
    printf '%s\npki-end %s\n' "$2" "$1"
}

# take_lock SECONDS: waits for a dead run's last step, but not for a run whose heart still beats.
take_lock() {
    local deadline=$((SECONDS + $1)) beats=0 last
    [[ -n $has_lock ]] || exec 9>>"$lock_file"
    last=$(<"$lock_file")
    until flock --wait 1 9; do
        [[ $(<"$lock_file") == "$last" ]] || beats=$((beats + 1))
        last=$(<"$lock_file")
        if ((beats > 3 || SECONDS > deadline)); then
            reply 0 busy
            return
        fi
    done
    has_lock=yes
    reply 0 locked
}

heartbeat() {
    [[ -z $has_lock ]] || echo "$$ $SECONDS" >"$lock_file"
}
