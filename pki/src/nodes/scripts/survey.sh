# shellcheck shell=bash
# Reports what a node holds and serves, one fact to a line.
# shellcheck disable=SC2154 # probes.sh comes first.

# survey ADMINISTRATOR "FILE..." "ADDRESS:PORT...". No private key is printed.
survey() {
    local name address paths=()
    echo "name ${HOSTNAME,,}"
    for name in $2; do
        [[ -f $certs/$name ]] || continue
        paths+=("$certs/$name")
        if [[ $name == *.key ]]; then survey_key "$name" "$certs/$name"; else survey_certificates "$name" "$certs/$name"; fi
    done
    if [[ -f $kubelet_certificate ]]; then
        paths+=("$kubelet_certificate")
        survey_certificates "${kubelet_certificate##*/}" "$kubelet_certificate"
    fi
    [[ -z $1 ]] || survey_kubeconfig "$(kubeconfig_of "$1")"
    ((${#paths[@]} == 0)) || stat --dereference --format 'file %U:%G %a %n' "${paths[@]}"
    for address in $3; do
        read_served "$address"
        print_certificates "served ${address##*:} "
    done
    echo "kubelet $(kubelet_status)"
    survey_records
    printf 'clock %(%s)T\n' -1
}

survey_certificates() {
    read_text "$2"
    print_certificates "certificate $1 "
    [[ $text != *'PRIVATE KEY-----'* ]] || echo "private $1"
}

survey_key() {
    text=$(openssl pkey -passin pass: -pubout -in "$2" 2>/dev/null) || return 0
    text=${text#*KEY-----}
    text=${text%%-----*}
    echo "public $1 ${text//$'\n'/}"
}

survey_kubeconfig() {
    local field
    [[ -f $1 ]] || return 0
    paths+=("$1")
    for field in certificate-authority-data client-certificate-data; do
        read_text "$1"
        survey_field "$field" "$text"
    done
}

# survey_field FIELD KUBECONFIG
survey_field() {
    local rest=$2
    kubeconfig_field "$1"
    while [[ $rest =~ $pattern(.*) ]]; do
        rest=${BASH_REMATCH[3]}
        echo "field $1"
        text=$(printf %s "${BASH_REMATCH[2]}" | base64 --decode 2>/dev/null) || true
        print_certificates "certificate $1 "
    done
}

survey_records() {
    local record state purpose changed restarts
    for record in "$records"/[0-9]*; do
        [[ -f $record/state ]] || continue
        read -r state <"$record/state"
        read -r purpose <"$record/purpose"
        read -r changed <"$record/changed"
        read -r restarts <"$record/restarts"
        echo "record ${record##*/} $state $purpose $changed + $restarts"
    done
}

own_name() {
    echo "${HOSTNAME,,}"
}

# health ADDRESS: of a master.
health() {
    local reason
    reason=$(check_etcd) || echo "etcd $reason"
    reason=$(check_api_server "$1") || echo "api $reason"
}

# The nodes that etcd's file mentions, for when the API does not answer. Some may be gone.
remembered_nodes() {
    grep --text --only-matching --no-filename --extended-regexp '/registry/minions/[a-z0-9.-]+' \
        /var/lib/etcddisk/member/snap/db 2>/dev/null | sort --unique | cut --delimiter / --fields 4
}

# api ADDRESS METHOD PATH CONTENT_TYPE BODY: prints the reply, and then its status on a line.
api() {
    local body=()
    [[ -z $5 ]] || body=(--header "Content-Type: $4" --data-binary @-)
    printf %s "$5" | request_as_admin --max-time 30 --globoff --user-agent pki --request "$2" "${body[@]}" \
        --write-out '\n%{http_code}' "https://$1$3"
}

# read_secrets ADMINISTRATOR "FILE...": the only function that prints private keys.
read_secrets() {
    local name pattern='secret: *"?([A-Za-z0-9+/=]+)'
    for name in $2; do
        [[ ! -f $certs/$name ]] || echo "$name $(base64 --wrap 0 "$certs/$name")"
    done
    read_text /etc/kubernetes/encryption-config.yaml
    [[ ! $text =~ $pattern ]] || echo "encryption-key ${BASH_REMATCH[1]}"
    read_text "$(kubeconfig_of "$1")"
    for name in client-certificate-data client-key-data; do
        kubeconfig_field $name
        [[ ! $text =~ $pattern ]] || echo "$name ${BASH_REMATCH[2]}"
    done
}
