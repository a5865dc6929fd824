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
    local folder stage name address
    folder=$(dirname "${BASH_SOURCE[0]}")
    name=$(awk '$1 == "node" { print $2 }' "$folder/manifest")
    [[ ${name:-${HOSTNAME,,}} == "${HOSTNAME,,}" ]] || fail "These files are for $name, and this is ${HOSTNAME,,}."
    address=$(awk '$1 == "master" { print $2 }' "$folder/manifest")
    refuse_other_role "$address"
    [[ $state != *ing ]] || finish "$last" "$state" "$seconds"
    stage=$(awk '$1 == "stage" { print $2 }' "$folder/manifest")
    [[ -z $address || $stage == at-once ]] || refuse_other_ca "$folder"
    last=$((last + 1))
    open_record
    find "$folder" -maxdepth 1 -type f -exec cp {} "$record/new" \;
    prepare $last "$last $stage by-hand"
    finish $last installing "$seconds"
    [[ ! -d $record ]] || report installed
}

# refuse_other_role [MASTER_ADDRESS]: the gates would ask another machine, or leave out a master's processes.
refuse_other_role() {
    if [[ -n $1 ]]; then
        [[ -n $(ip -oneline address show to "$1") ]] ||
            fail "These files are for the master at $1, and this node does not have that address."
    elif [[ -s $certs/ca.key && -s $certs/apiserver.key ]]; then
        fail "These files are for an agent, and this is a master. Export again with --master."
    fi
}

# refuse_other_ca FOLDER: a master can pass its own gates with files that lock every other node out.
refuse_other_ca() {
    local held
    held=$(openssl x509 -noout -pubkey -in "$certs/ca.crt" 2>/dev/null) || return 0
    [[ $held != "$(openssl x509 -noout -pubkey -in "$1/ca.crt")" ]] || return 0
    if ! trusts "$certs" "$1" || ! trusts "$1" "$certs"; then
        fail "These files are another cluster's, or skip a stage of a rotation. Install the stages in order."
    fi
}

# trusts FOLDER OTHER: whether the CA in one folder accepts the client's certificate in the other.
trusts() {
    openssl verify -partial_chain -CAfile "$1/ca.crt" -untrusted "$2/client.crt" "$2/client.crt" &>/dev/null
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
