# shellcheck shell=bash
# Where a node keeps things, and the questions that it can be asked. Nothing here changes the node.

certs=/etc/kubernetes/certs
kubelet_pki=/var/lib/kubelet/pki
kubelet_certificate=$kubelet_pki/kubelet-client-current.pem
# shellcheck disable=SC2034 # The other scripts use it.
records=/var/lib/pki-rollout

# Sets $text to the start of a file, without starting a process.
read_text() {
    text=
    [[ ! -f $1 ]] || IFS= read -r -N 262144 text <"$1" || true
}

# Prints each certificate in $text on a line, as base64 after the given prefix. Nothing else gets through.
print_certificates() {
    local LC_ALL=C rest=$'\n'$text
    local pattern=$'\n''-{5}BEGIN CERTIFICATE-{5}([A-Za-z0-9+/=[:space:]]*)-{5}END CERTIFICATE-{5}(.*)'
    while [[ $rest =~ $pattern ]]; do
        rest=${BASH_REMATCH[2]}
        local IFS=$' \t\r\n' lines
        read -r -d '' -a lines <<<"${BASH_REMATCH[1]}" || true
        printf %s "$1" "${lines[@]}" $'\n'
    done
}

# Sets $text to what ADDRESS:PORT serves. Loading the system's roots would take longer than the handshake.
read_served() {
    text=$(SSL_CERT_FILE=/dev/null timeout 5 openssl s_client -connect "$1" -showcerts </dev/null 2>/dev/null) || true
}

# request CERTIFICATE KEY CURL_ARGUMENT...
request() {
    curl -q --silent --show-error --noproxy '*' --connect-timeout 3 --max-time 10 \
        --cacert $certs/ca.crt --cert "$1" --key "$2" "${@:3}"
}

request_as_admin() {
    request $certs/client.crt $certs/client.key "$@"
}

# Sets $server to the API server that the kubelet uses.
find_server() {
    local pattern='https://[][A-Za-z0-9.:-]+'
    read_text /var/lib/kubelet/kubeconfig
    [[ $text =~ $pattern ]] && server=${BASH_REMATCH[0]}
}

# Prints the HTTP status that the kubelet's credentials get, or 000 if there is no answer.
kubelet_status() {
    local certificate=$certs/client.crt key=$certs/client.key
    [[ ! -f $kubelet_certificate ]] || certificate=$kubelet_certificate key=$kubelet_certificate
    find_server || return 0
    request "$certificate" "$key" --output /dev/null --write-out '%{http_code}' "$server/api" 2>/dev/null || true
}

# The path of a user's kubeconfig.
kubeconfig_of() {
    local home
    IFS=: read -r _ _ _ _ _ home _ < <(getent passwd "$1") || true
    echo "${home:-/nonexistent}/.kube/config"
}

# The pattern of a field of a kubeconfig, in YAML or JSON. Its second group is the value.
kubeconfig_field() {
    pattern="($1\"?: *[\"']?)([A-Za-z0-9+/=]+)"
}

# Each check below prints what is wrong, and then fails.

# A member answers this only if it can read through the quorum.
check_etcd() {
    local answer
    answer=$(request $certs/etcdclient.crt $certs/etcdclient.key https://127.0.0.1:2379/health 2>&1) || true
    [[ $answer =~ \"health\":\ *\"?true ]] || fail "etcd is not healthy: $answer"
}

# check_api_server ADDRESS. Before Kubernetes 1.16 there is only /healthz.
check_api_server() {
    local path answer
    for path in readyz healthz; do
        answer=$(request_as_admin --output /dev/null --write-out '%{http_code}' "https://$1/$path" 2>&1) || true
        [[ $answer == 404 ]] || break
    done
    [[ $answer == 200 ]] || fail "the API server is not ready: ${answer%000}"
}

# check_front_proxy ADDRESS: the API server believes the user that the proxy's certificate vouches for.
check_front_proxy() {
    request $certs/proxy.crt $certs/proxy.key --fail --output /dev/null \
        --header 'X-Remote-User: pki' --header 'X-Remote-Group: system:masters' "https://$1/api" 2>/dev/null ||
        fail "the API server does not accept proxy.crt"
}

# check_served ADDRESS:PORT FILE
check_served() {
    local served
    read_served "$1"
    served=$(print_certificates '')
    read_text "$certs/$2"
    [[ -n $served && $served == "$(print_certificates '')" ]] || fail "$1 does not serve $2"
}

# check_port PROCESS PORT
check_port() {
    curl -q --silent --noproxy '*' --max-time 5 --insecure --output /dev/null "https://127.0.0.1:$2/healthz" ||
        fail "$1 does not answer on port $2"
}

# check_lease NODE TIME: the kubelet has renewed its Lease since then. Both times are by this node's clock.
# A kubelet that is locked out still calls itself healthy, so nothing less will do.
check_lease() {
    local answer path=apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/$1
    find_server || fail "the kubelet's kubeconfig names no server" || return
    answer=$(request_as_admin --fail "$server/$path" 2>&1) || fail "the kubelet's Lease cannot be read: $answer" || return
    [[ $answer =~ \"renewTime\":\ *\"([^\"]+) && ${BASH_REMATCH[1]} > $2 ]] || fail "the kubelet has not renewed its Lease"
}

fail() {
    echo "${1//$'\n'/ }"
    return 1
}
