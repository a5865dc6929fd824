# shellcheck shell=bash
# shellcheck disable=SC2154 # probes.sh comes first.
# What a node must pass after a change, before the next node gets its own.

# pass_gates SECONDS SINCE RESTARTS: for the change in $record. SINCE is when the Lease must have been renewed.
pass_gates() {
    local seconds=$1 since=$2 restarts=$3
    local word first second node=${HOSTNAME,,} address='' units=(kubelet) deadline=$((SECONDS + seconds))
    while read -r word first second; do
        [[ $word != node ]] || node=$first
        [[ $word != master ]] || address=$first
        [[ $word != master || $second == external-etcd ]] || units+=(etcd)
    done <"$record/new/manifest"
    if [[ ${units[*]} == *etcd ]]; then
        await check_etcd
        await check_served "$address:2379" etcdserver.crt
        await check_served "$address:2380" "$(awk '$1 == "peer" { print $2 }' "$record/new/manifest")"
    fi
    if [[ -n $address ]]; then
        await check_api_server "$address"
        await check_served "$address:443" apiserver.crt
        [[ $(<"$record/changed") != *proxy.crt* ]] || await check_front_proxy "$address"
        [[ $restarts != *' kube-controller-manager '* ]] || await check_port kube-controller-manager 10257
        [[ $restarts != *' kube-scheduler '* ]] || await check_port kube-scheduler 10259
    fi
    await check_lease "$node" "$since"
}

# await CHECK...: until the deadline, or until a unit has plainly stopped for good.
await() {
    local reason unit next_look=$((SECONDS + 10)) stopped=0
    until reason=$("$@"); do
        ((SECONDS < deadline)) || fail "$reason"
        if ((SECONDS >= next_look)); then
            next_look=$((SECONDS + 5)) stopped=$((stopped + 1))
            for unit in "${units[@]}" ''; do
                [[ -n $unit && $(timeout 10 systemctl is-active "$unit") != activ* ]] && break
            done
            [[ -n $unit ]] || stopped=0
            ((stopped < 2)) || fail "$unit is not running, and $reason"
        fi
        sleep 0.4
    done
}
