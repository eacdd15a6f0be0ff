#!/usr/bin/env bash
# Runs a primary, two replicas and three Sentinels on loopback, until Ctrl-C.
#
#   MINIUM    the server (default: minium)
#   SENTINEL  redis-sentinel (the default) or valkey-sentinel
#   PORTS     those of the three servers, then those of the three Sentinels
#   DIR       an empty folder for their data, settings and logs (default: a new one)
set -euo pipefail

read -ra ports <<<"${PORTS:-6379 6380 6381 26379 26380 26381}"
dir=$(cd "${DIR:-$(mktemp -d)}" && pwd)
primary=${ports[0]}
processes=()
trap 'kill "${processes[@]}" 2>/dev/null || true; wait' EXIT

# start PROGRAM PORT LINE...: both programs rewrite their file when roles change.
start() {
    local home=$dir/$2
    mkdir "$home"
    printf '%s\n' "port $2" "bind 127.0.0.1" "dir \"$home\"" "${@:3}" >"$home/conf"
    "$1" "$home/conf" >"$home/log" 2>&1 &
    processes+=($!)
}

start "${MINIUM:-minium}" "$primary"
for port in "${ports[@]:1:2}"; do
    start "${MINIUM:-minium}" "$port" "replicaof 127.0.0.1 $primary"
done

# A Sentinel looks for replicas when it starts, and then only every ten seconds.
sleep 1
for port in "${ports[@]:3}"; do
    start "${SENTINEL:-redis-sentinel}" "$port" \
        "sentinel monitor minium 127.0.0.1 $primary 2" \
        "sentinel down-after-milliseconds minium 2000" \
        "sentinel failover-timeout minium 10000"
done

cat <<END
The group "minium" runs in $dir. To see a failover:
  kill -9 ${processes[0]}
  redis-cli -p ${ports[3]} sentinel get-master-addr-by-name minium
END
wait
