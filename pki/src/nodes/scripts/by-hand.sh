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
    if [[ $stage == at-once ]]; then
        refuse_other_keys "$folder"
    elif [[ -n $address ]]; then
        refuse_other_ca "$folder"
        refuse_other_name "$folder"
    fi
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

# refuse_other_name FOLDER: two clusters may share a company's CA, and their masters' addresses too.
refuse_other_name() {
    local prefix held
    prefix=$(awk '$1 == "cluster" { print $2 }' "$1/manifest")
    held=$(openssl x509 -noout -text -in "$certs/apiserver.crt" 2>/dev/null) || return 0
    if [[ ${held,,} != *"dns:$prefix."* ]] && ! has_same_key "$1" apiserver.key; then
        fail "These files are another cluster's: this master has neither their API server's key nor the name $prefix."
    fi
}

# refuse_other_keys FOLDER: a change at once keeps the keys, and only they show that a node is this cluster's.
refuse_other_keys() {
    local key
    for key in "$1"/*.key; do
        [[ ${key##*/} == ca.key ]] || ! has_same_key "$1" "${key##*/}" || return 0
    done
    fail "These files are another cluster's: this node has none of their keys."
}

# has_same_key FOLDER NAME
has_same_key() {
    local held
    held=$(openssl pkey -pubout -passin pass: -in "$certs/$2" 2>/dev/null) &&
        [[ $held == "$(openssl pkey -pubout -in "$1/$2")" ]]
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
