# shellcheck shell=bash
# shellcheck disable=SC2154 # probes.sh and gates.sh come first.
# Changes a node's files, restarts what reads them, and waits until the node works. If it does not, the change is undone.
#
# A change arrives as a folder of files with a manifest, whose lines are:
#   cluster PREFIX                     how the public name of a master's cluster begins
#   node NAME                          the node's name, where it is not the host's
#   master ADDRESS [external-etcd]     the node is a master
#   peer FILE                          the certificate that its etcd shows to other members
#   file NAME OWNER MODE PROCESS...    a file of /etc/kubernetes/certs, and what to restart if it differs
#   kubeconfig USER                    put the fields in kubeconfig-values into this user's kubeconfig
#   kubelet ACTION                     for the kubelet's own certificate: replace, remove-if-stale or must-be-replaced
#   restart PROCESS...                 restart these in any case
#
# Each change leaves a record, which only root can read: the files before and after, and how far it got.

# install_sent NUMBER PURPOSE SECONDS [NAME CONTENT]...
install_sent() {
    local number=$1 purpose=$2 seconds=$3
    shift 3
    open_record
    while (($#)); do
        printf %s "$2" >"$record/new/$1"
        shift 2
    done
    prepare "$number" "$purpose"
    finish "$number" installing "$seconds"
}

open_record() {
    record=$records/incoming
    rm -rf "$record"
    install -d -m 700 "$records" "$record" "$record/new" "$record/old"
}

# prepare NUMBER PURPOSE: backs up what will change. The record gets its number only when it is whole.
prepare() {
    local word arguments changed=() restarts=()
    : >"$record/files"
    while read -r word arguments; do
        # shellcheck disable=SC2086 # Each argument is a plain word.
        case $word in
            file) prepare_file $arguments ;;
            kubeconfig) prepare_kubeconfig "$arguments" ;;
            kubelet) prepare_kubelet "$arguments" ;;
            restart) restarts+=("$arguments") ;;
        esac
    done <"$record/new/manifest"
    echo "${changed[*]}" >"$record/changed"
    echo "${restarts[*]}" >"$record/restarts"
    echo "$2" >"$record/purpose"
    [[ -s $record/files || -n ${changed[*]}${restarts[*]} ]] || return 0
    (cd "$record" && find files old -type f -exec sha256sum {} + >checksums)
    chmod -R go= "$record/new"
    set_state installing
    find "$record" -type f -exec sync {} +
    mv --no-target-directory "$record" "$records/$1"
}

# prepare_file NAME OWNER MODE PROCESS...
prepare_file() {
    if ! cmp --silent "$record/new/$1" "$certs/$1"; then
        changed+=("$1")
        restarts+=("${@:4}")
    elif [[ $(stat --dereference --format '%U:%G %a' "$certs/$1") == "$2 $3" ]]; then
        return 0
    fi
    back_up "$1" "$2" "$3" "$certs/$1"
}

# back_up NAME OWNER MODE PATH
back_up() {
    local path
    path=$(readlink --canonicalize "$4")
    [[ ! -e $path ]] || cp --archive "$path" "$record/old/$1"
    echo "$1 $2 $3 $path" >>"$record/files"
}

# Only the three values change, so the server's address and the names stay as they are.
prepare_kubeconfig() {
    local path field value owner
    path=$(kubeconfig_of "$1")
    [[ -f $path ]] || return 0
    read_text "$path"
    while read -r field value; do
        kubeconfig_field "$field"
        if ! [[ $text =~ ^(.*)$pattern(.*)$ ]] || [[ ${BASH_REMATCH[1]} == *"$field"* ]]; then
            echo "$path is left as it is: it does not have exactly one $field"
            return 0
        fi
        text=${BASH_REMATCH[1]}${BASH_REMATCH[2]}$value${BASH_REMATCH[4]}
    done <"$record/new/kubeconfig-values"
    printf %s "$text" >"$record/new/kubeconfig"
    owner=$1:$(id --group --name "$1")
    if ! cmp --silent "$record/new/kubeconfig" "$path"; then
        changed+=(kubeconfig)
    elif [[ $(stat --dereference --format '%U:%G %a' "$path") == "$owner 600" ]]; then
        return 0
    fi
    back_up kubeconfig "$owner" 600 "$path"
}

# A kubelet that has no certificate of its own uses client.crt, and needs nothing here.
prepare_kubelet() {
    [[ -f $kubelet_certificate ]] || return 0
    case $1 in
        replace) ! cmp --silent "$record/new/kubelet-client.pem" "$kubelet_certificate" || return 0 ;;
        remove-if-stale) ! openssl verify -CAfile "$record/new/ca.crt" "$kubelet_certificate" &>/dev/null ||
            (($(grep --count 'BEGIN CERTIFICATE' "$kubelet_certificate") > 1)) || return 0 ;;
        *) fail "This kubelet needs a certificate in its own name. Export again with --node ${HOSTNAME,,}" ;;
    esac
    [[ $1 == replace ]] || rm -f "$record/new/kubelet-client.pem"
    mkdir "$record/old/kubelet"
    cp --archive "$kubelet_pki"/kubelet-client-*.pem "$record/old/kubelet"
    changed+=("${kubelet_certificate##*/}")
    restarts+=(kubelet)
}

# finish NUMBER installing|undoing SECONDS: takes a record forwards or back, from any point.
finish() {
    local reason status there=new back=old passed=installed failed=failed seconds=$3
    record=$records/$1
    if [[ ! -d $record ]]; then
        rm -rf "$records/incoming"
        echo "nothing differs"
        return 0
    fi
    if [[ $2 == undoing && $(<"$record/state") == installed* ]]; then
        if has_expired_backup; then
            echo "Going back would bring back expired certificates, so this node stays as it is."
            return 4
        elif has_damaged_backup; then
            echo "The backup in $record/old is damaged or incomplete, so this node stays as it is."
            return 5
        fi
    fi
    [[ $2 == installing ]] || there=old back=new passed=undone failed=installed
    set_state "$2"
    attempt switch_to $there
    if ((status == 0)); then
        set_state $passed
        return 0
    fi
    echo "gate: $reason"
    # A static pod that has been failing is started at once only by a new kubelet.
    seconds=$((seconds / 2))
    attempt switch_to $back kubelet
    set_state $failed
    ((status == 0)) || echo "still: $reason"
    return 3
}

# A node works without its front proxy, so that does not count.
has_expired_backup() {
    local file
    for file in "$record"/old/*.crt; do
        [[ ${file##*/} != proxy* ]] || continue
        openssl x509 -noout -in "$file" 2>/dev/null || continue
        openssl x509 -noout -checkend 0 -in "$file" >/dev/null || return 0
    done
    return 1
}

# It may have changed since, or be of a file that was already damaged. A node works without its front proxy,
# and without another master's pair.
has_damaged_backup() {
    local file name peer
    (cd "$record" && sha256sum --check --status checksums 2>/dev/null) || return 0
    peer=$(awk '$1 == "peer" { print $2 }' "$record/new/manifest")
    for file in "$record"/old/*; do
        name=${file##*/}
        [[ $name != etcdpeer* || ${name%.*} == "${peer%.*}" ]] || continue
        case $name in
            proxy*) ;;
            *.crt) openssl x509 -noout -in "$file" &>/dev/null || return 0 ;;
            *.key) openssl pkey -noout -passin pass: -in "$file" &>/dev/null || return 0 ;;
        esac
    done
    return 1
}

# Sets $status and $reason. Inside an `if`, the command would run on past its first error.
attempt() {
    set +e
    reason=$(
        set -e
        "$@" 2>&1
    )
    status=$?
    set -e
}

set_state() {
    printf '%s %(%s)T open\n' "$1" -1 >"$record/state.new"
    mv "$record/state.new" "$record/state"
}

# settle: what the cluster as a whole had to do after this node's changes has been done.
settle() {
    sed --in-place 's/ open$/ settled/' "$records"/[0-9]*/state
}

# switch_to new|old [PROCESS]. Stopping the kubelet first keeps it from delaying the static pods as if they had crashed.
switch_to() {
    local restarts since
    restarts=" $(<"$record/restarts") "
    [[ $restarts != *' kube-'* ]] || restarts+="${2:-} "
    if [[ $restarts == *' kubelet '* ]]; then
        trap 'timeout 90 systemctl start kubelet' EXIT
        timeout 90 systemctl stop kubelet
    fi
    put_files "$1"
    stop_static_pods
    # With nothing restarted, it is enough that the Lease has not run out.
    [[ $restarts == *' kube'* ]] && since=now || since='40 seconds ago'
    since=$(date --utc --date "$since" +%FT%T.%6NZ)
    # Under systemd this waits for a quorum, and the gate says more than its failure would.
    [[ $restarts != *' etcd '* ]] || timeout 90 systemctl restart etcd || true
    trap - EXIT
    [[ $restarts != *' kubelet '* ]] || timeout 90 systemctl start kubelet
    ((seconds == 0)) || pass_gates "$seconds" "$since" "$restarts"
}

put_files() {
    local name owner mode path
    while read -r name owner mode path; do
        if [[ $1 == new ]]; then
            install --owner "${owner%:*}" --group "${owner#*:}" --mode "$mode" "$record/new/$name" "$path.new"
        elif [[ -e $record/old/$name ]]; then
            cp --archive "$record/old/$name" "$path.new"
        else
            rm -f "$path" "$path.new"
            continue
        fi
        sync "$path.new"
    done <"$record/files"
    while read -r _ _ _ path; do
        [[ ! -e $path.new ]] || mv --force --no-target-directory "$path.new" "$path"
    done <"$record/files"
    [[ ! -d $record/old/kubelet ]] || put_kubelet_certificate "$1"
}

# The kubelet can renew its certificate only if the current one is a link.
put_kubelet_certificate() {
    local own
    printf -v own '%s/kubelet-client-%(%F-%H-%M-%S)T.pem' "$kubelet_pki" -1
    rm -f "$kubelet_pki"/kubelet-client-*.pem
    if [[ $1 == old ]]; then
        cp --archive "$record"/old/kubelet/* "$kubelet_pki"
    elif [[ -f $record/new/kubelet-client.pem ]]; then
        install --mode 600 "$record/new/kubelet-client.pem" "$own"
        ln --symbolic "$own" "$kubelet_certificate"
    fi
}

# Only a signal restarts a static pod. An API server with an open watch would linger for a minute, without listening.
stop_static_pods() {
    local process found pids=()
    for process in kube-apiserver kube-controller-manager kube-scheduler cloud-controller-manager; do
        [[ $restarts == *" $process "* ]] || continue
        found=$(pgrep --full "^([^ ]*/)?(hyperkube )?$process .*($certs/|/var/lib/kubelet/kubeconfig)") || continue
        mapfile -t -O ${#pids[@]} pids <<<"$found"
    done
    ((${#pids[@]})) || return 0
    kill "${pids[@]}" 2>/dev/null || true
    sleep 0.5
    kill -KILL "${pids[@]}" 2>/dev/null || true
}
