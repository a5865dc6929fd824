# shellcheck shell=bash
# shellcheck disable=SC2154 # probes.sh comes first.
# What a master does for the whole cluster.

# Stores this master's front proxy where a master that is rebuilt gets it. aks-engine's values begin with a space.
store_front_proxy() {
    local pair value
    {
        echo
        for pair in requestheader-client-ca-file=proxy-ca.crt proxy-client-cert-file=proxy.crt proxy-client-key-file=proxy.key; do
            value=$(tr --delete '\r' <"$certs/${pair#*=}")
            printf 'put /proxycerts/%s " %s"\n' "${pair%=*}" "${value//$'\n'/\\n}"
        done
        printf '\n\n'
    } | timeout 60 env -i PATH="$PATH" ETCDCTL_API=3 etcdctl --endpoints https://127.0.0.1:2379 --command-timeout 30s \
        --cacert "$certs/ca.crt" --cert "$certs/etcdclient.crt" --key "$certs/etcdclient.key" txn 2>/dev/null |
        grep --line-regexp SUCCESS || fail "etcd did not take the three keys under /proxycerts"
}

# answers ADDRESS: whether anything listens on its port 443. A load balancer can fail a master that it sends to itself.
answers() {
    local tries=()
    for _ in 1 2 3 4; do
        timeout 1 bash -c ": </dev/tcp/$1/443" 2>/dev/null && echo yes &
        tries+=($!)
    done
    wait "${tries[@]}" || true
}
