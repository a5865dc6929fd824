# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # probes.sh and install.sh come first.
# The command line, for running this beside the files and the manifest of `pki export node`.

main() {
    local seconds=180 last=0 path state
    [[ ${*: -1} != --no-wait ]] || seconds=0
    [[ $* =~ ^(install|rollback)?\ ?(--no-wait)?$ ]] || fail "usage: sudo bash install.sh [install|rollback] [--no-wait]"
    ((EUID == 0)) || fail "Run this as root, with sudo."
    exec 9>>/run/pki-rollout.lock
    flock --nonblock 9 || fail "Another rollout is at work on this node."
    for path in "$records"/[0-9]*; do
        [[ ! -d $path ]] || ((${path##*/} < last)) || last=${path##*/}
    done
    state=
    ((last == 0)) || read -r state _ <"$records/$last/state"
    if [[ ${1:-} == rollback ]]; then roll_back 9>&-; else install_folder 9>&-; fi
}

install_folder() {
    local folder stage name
    folder=$(dirname "${BASH_SOURCE[0]}")
    name=$(awk '$1 == "node" { print $2 }' "$folder/manifest")
    [[ ${name:-${HOSTNAME,,}} == "${HOSTNAME,,}" ]] || fail "These files are for $name, and this is ${HOSTNAME,,}."
    [[ $state != *ing ]] || finish "$last" "$state" "$seconds"
    stage=$(awk '$1 == "stage" { print $2 }' "$folder/manifest")
    last=$((last + 1))
    open_record
    find "$folder" -maxdepth 1 -type f -exec cp {} "$record/new" \;
    prepare $last "$last $stage by-hand"
    finish $last installing "$seconds"
    [[ ! -d $record ]] || report installed
}

# Each call undoes one more change.
roll_back() {
    for (( ; last > 0; last--)); do
        [[ -f $records/$last/state ]] || continue
        read -r state _ <"$records/$last/state"
        [[ $state == undone || $state == failed ]] || break
    done
    ((last > 0)) || fail "There is nothing to roll back."
    finish "$last" undoing "$seconds"
    report restored
}

report() {
    echo "$1: $(<"$record/changed")"
    [[ $(<"$record/restarts") != *host-pods* ]] ||
        echo "Now delete this node's kube-proxy pod, and any other pod that uses /var/lib/kubelet/kubeconfig."
}

set -e
trap : HUP PIPE
main "$@"
