#!/usr/bin/env bash
# Runs the reference turn (turn/) on each peer and prints one line per peer and mode.
#
#   [WORK=dir] run.sh [NAME...]   (default: all)
#
# The names are sluice, sluice-kv, sluice-split, sluice-r3, sluice-gateway, sluice-chat, sluice-streams,
# floor, dbos, litellm, langgraph-js, langgraph-py, temporal and temporal-local; README.md says what each is.
#
# Needs Linux, Go 1.26, PostgreSQL's binaries (PG_BIN) and, each for its own peer, Node.js
# 20, Python 3.11 and micromamba (Temporal). Everything installed or written goes under WORK.
# Settings: MODES ("on off": does a commit wait for fsync), WARM (20s), MEASURE
# (10s), BASE_PORT (23000; ten ports from there, on 127.0.0.1. Temporal's
# dev server also takes three free loopback ports of its own choosing), STREAMS (32: where
# the search for the most streams begins), SLUICE_BIN (the absolute path of a binary to
# measure in place of this tree's).
#
# In a line, c1 is one client and c32 is 32; cpu_ms is per turn over all
# processes; other_cores is what else ran meanwhile (near 0 on a quiet machine).
# The peak memory of `sluice up` is worker_peak_rss, or server_peak_rss in sluice-split.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
WORK=${WORK:-$(mktemp -d)}
mkdir -p "$WORK"/{src,bin,logs}
WORK=$(cd "$WORK" && pwd)
cd "$WORK"
(($#)) || set -- sluice sluice-kv sluice-split sluice-r3 sluice-gateway sluice-chat sluice-streams \
  floor dbos litellm langgraph-js langgraph-py temporal temporal-local

base=${BASE_PORT:-23000}
stub_port=$base pg_port=$((base + 1)) port1=$((base + 2)) port2=$((base + 3)) temporal_port=$((base + 4))
export PG_BIN=${PG_BIN:-/usr/lib/postgresql/15/bin}
export PG_URL="postgres://peers@127.0.0.1:$pg_port/postgres?sslmode=disable"
export POSTGRES_ORCH_DSN=$PG_URL
sluice=${SLUICE_BIN:-$WORK/bin/sluice}
no_ports=(--http 127.0.0.1:0 --console 127.0.0.1:0)
export STUB_ADDR=127.0.0.1:$stub_port TEMPORAL_ADDR=127.0.0.1:$temporal_port

# No tracing, telemetry or update checks.
export LANGSMITH_TRACING=false LANGSMITH_TRACING_V2=false LANGCHAIN_TRACING=false LANGCHAIN_TRACING_V2=false
export PYTHONDONTWRITEBYTECODE=1 PIP_DISABLE_PIP_VERSION_CHECK=1
export TEMPORAL_VERSION_CHECK_DISABLED=1 npm_config_update_notifier=false
unset "${!DBOS__@}" "${!LITELLM_@}" DATABASE_URL
export LITELLM_LOCAL_{MODEL_COST_MAP,ANTHROPIC_BETA_HEADERS,AUTOROUTER_PRESETS,BLOG_POSTS,POLICY_TEMPLATES}=True
export CHAT_KEY=sk-$RANDOM$RANDOM$RANDOM$RANDOM

as_pg=()
if ((EUID == 0)); then # PostgreSQL refuses to run as root
  as_pg=(setpriv --reuid="$(id -u nobody)" --regid="$(id -g nobody)" --clear-groups)
  chmod o+x "$WORK"
fi

pids=() data=
die() { echo "run.sh: $*" >&2; exit 1; }

stop_all() { # in reverse order, so that PostgreSQL's clients go before it does
  local i try
  for ((i = ${#pids[@]} - 1; i >= 0; i--)); do
    kill "${pids[i]}" 2>/dev/null || continue
    for ((try = 0; try < 300; try++)); do
      kill -0 "${pids[i]}" 2>/dev/null || break
      sleep 0.1
    done
    ((try < 300)) || kill -9 "${pids[i]}" 2>/dev/null || true
    wait "${pids[i]}" 2>/dev/null || true
  done
  [[ -z $data ]] || rm -rf "$data"
  pids=() data=
}
trap stop_all EXIT
trap 'exit 130' INT TERM

listening() { grep -qE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp; }

start() { # LOG PORT COMMAND...: starts a server, waits for its port, and sets pid
  local log=$WORK/logs/$1.log port=$2 try
  shift 2
  ! listening "$port" || die "port $port is taken; set BASE_PORT"
  PORT=$port "$@" >"$log" 2>&1 &
  pid=$!
  pids+=("$pid")
  for ((try = 0; try < 600; try++)); do
    listening "$port" && return
    kill -0 "$pid" 2>/dev/null || break
    sleep 0.1
  done
  die "did not start: see $log"
}

until_ok() {
  local try
  for ((try = 0; try < 300; try++)); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.2
  done
  die "never succeeded: $*"
}

build() { GOWORK=off go build -C "$here" -buildvcs=false -o "$WORK/bin/$1" "./$1"; }

install_peer() {
  case $1 in
  langgraph-js) (cd src/langgraph-js && npm install --silent --no-audit --no-fund --no-package-lock --ignore-scripts) ;;
  langgraph-py) python3 -m venv venv && venv/bin/pip install -q -r "$here/langgraph-py/requirements.txt" ;;
  litellm) python3 -m venv litellm-env && litellm-env/bin/pip install -q -r "$here/litellm/requirements.txt" ;;
  dbos | floor) build "$1" ;;
  sluice | sluice-kv | sluice-split | sluice-r3 | sluice-gateway | sluice-chat | sluice-streams)
    [[ -n ${SLUICE_BIN:-} ]] || go build -C "$here/../.." -buildvcs=false -o "$sluice" ./cmd/sluice
    [[ $1 != sluice-r3 ]] || build nats
    ;;
  temporal | temporal-local)
    build temporal
    [[ -x temporal-env/bin/temporal ]] || micromamba create -q -y -p "$WORK/temporal-env" -c conda-forge temporalio-cli=1.7.0
    ;;
  *) die "unknown peer: $1" ;;
  esac
}

services=(guard-in memory router caller hitl finalizer guard-out gateway)

serve_all() { # TAG NATS_URL: a process for each service; adds them to workers
  local service
  for service in "${services[@]}"; do
    "$sluice" serve "$service" --nats "$2" "${no_ports[@]}" >"logs/$1-$service.log" 2>&1 &
    pids+=("$!")
    workers+=" $!"
  done
}

answers() { "$sluice" task list --nats "127.0.0.1:$port1"; }

project_for() { # PEER DIR
  cp -R "$here/sluice" "$2"
  case $1 in
  sluice-kv) sed -i /state_backend/d "$2/orchestrator.toml" ;;
  sluice-chat | sluice-streams)
    rm -r "$2/okf"
    cp -R "$here/$1/." "$2"
    ;;
  esac
}

two_workers() { (($(grep -c 'Proxy initialized with Config' "$1") == 2)); }

measure() { # PEER MODE, on a fresh database
  local peer=$1 mode=$2 tag=$1-$2 args=() ports=$port1 workers=
  data=$(mktemp -d "$WORK/data.XXXXXX")
  ((EUID)) || chown nobody "$data"
  "${as_pg[@]}" "$PG_BIN/initdb" -D "$data/pg" -U peers -A trust -E UTF8 --locale=C >"logs/$tag-initdb.log" 2>&1 ||
    die "initdb failed: see $WORK/logs/$tag-initdb.log"
  start "$tag-pg" "$pg_port" "${as_pg[@]}" "$PG_BIN/postgres" -D "$data/pg" -h 127.0.0.1 -p "$pg_port" -k '' \
    -c shared_buffers=256MB -c max_wal_size=4GB -c max_connections=100 -c synchronous_commit="$mode"
  args+=(-pg "$pid")
  until_ok "$PG_BIN/pg_isready" -d "$PG_URL"
  start "$tag-stub" "$stub_port" bin/stub
  args+=(-stub "$pid")

  case $peer in
  langgraph-js)
    start "$tag-1" "$port1" env NODE_ENV=production node src/langgraph-js/server.js
    workers=$pid
    start "$tag-2" "$port2" env NODE_ENV=production node src/langgraph-js/server.js
    workers+=" $pid" ports+=" $port2"
    ;;
  langgraph-py)
    start "$tag-1" "$port1" venv/bin/python "$here/langgraph-py/server.py"
    workers=$pid
    start "$tag-2" "$port2" venv/bin/python "$here/langgraph-py/server.py"
    workers+=" $pid" ports+=" $port2"
    ;;
  floor)
    start "$tag" "$port1" env DATA="$data/nats" FSYNC="$mode" bin/floor
    workers=$pid
    args+=(-kind floor -dbfile "$data/nats")
    until_ok "$PG_BIN/psql" -d "$PG_URL" -c 'TABLE tasks'
    sleep 1 # its consumers follow its tables
    ;;
  litellm)
    start "$tag" "$port1" env LITELLM_MODE=PRODUCTION LITELLM_LOG=ERROR MODEL_URL="http://$STUB_ADDR/v1" \
      litellm-env/bin/litellm --config "$here/litellm/config.yaml" --host 127.0.0.1 --port "$port1" \
      --num_workers 2 --telemetry False
    workers=$pid
    args+=(-kind proxy -door "$port1")
    until_ok two_workers "logs/$tag.log"
    ;;
  sluice*)
    project_for "$peer" "$data/project"
    local up=("$sluice" up "$data/project" --data "$data/nats" --nats-listen "127.0.0.1:$port1" "${no_ports[@]}")
    local node kind=sluice
    [[ $mode == on ]] || up+=(--fsync=false)
    case $peer in
    sluice-split)
      start "$tag" "$port1" "${up[@]}" --without "$(IFS=, && echo "${services[*]}")"
      args+=(-server "$pid")
      serve_all "$tag" "127.0.0.1:$port1"
      ;;
    sluice-r3)
      local nodes=
      for node in 0 1 2; do
        start "$tag-nats$node" $((port1 + node)) env DATA="$data/nats/$node" FSYNC="$mode" \
          ROUTE_PORT=$((base + 7 + node)) SEED_PORT=$((base + 7)) bin/nats
        nodes+=" $pid"
      done
      args+=(-server "$nodes")
      until_ok "$sluice" apply "$data/project" --replicas 3 --nats "127.0.0.1:$port1"
      serve_all "$tag" "127.0.0.1:$port1"
      ;;
    sluice-gateway | sluice-chat | sluice-streams)
      start "$tag" "$port2" "${up[@]}" --http "127.0.0.1:$port2"
      workers=$pid kind=${peer#sluice-}
      args+=(-door "$port2" -streams "${STREAMS:-32}")
      ;;
    *)
      start "$tag" "$port1" "${up[@]}"
      workers=$pid
      ;;
    esac
    args+=(-kind "$kind" -dbfile "$data/nats")
    until_ok answers
    ;;
  dbos)
    start "$tag" "$port1" bin/dbos
    workers=$pid
    ;;
  temporal*) # SQLite in WAL mode: synchronous FULL syncs each commit, NORMAL does not
    local sync=FULL local_activities=0
    [[ $mode == on ]] || sync=NORMAL
    [[ $peer == temporal ]] || local_activities=1
    # The dev server has one shard, whose default of 20 polls/s holds each step to 50 ms.
    start "$tag-server" "$temporal_port" temporal-env/bin/temporal server start-dev --headless \
      --disable-config-file --disable-config-env --ip 127.0.0.1 --port "$temporal_port" \
      --http-port $((base + 5)) --metrics-port $((base + 6)) --db-filename "$data/temporal.db" \
      --sqlite-pragma journal_mode=WAL --sqlite-pragma synchronous=$sync \
      --dynamic-config-value frontend.enableServerVersionCheck=false \
      --dynamic-config-value history.transferProcessorMaxPollRPS=1000 \
      --dynamic-config-value system.enableEagerWorkflowStart=true \
      --dynamic-config-value system.enableActivityEagerExecution=true
    args+=(-server "$pid" -dbfile "$data/temporal.db")
    until_ok temporal-env/bin/temporal operator namespace describe -n default \
      --disable-config-file --disable-config-env --address "$TEMPORAL_ADDR"
    start "$tag" "$port1" env LOCAL_ACTIVITIES=$local_activities bin/temporal
    workers=$pid
    ;;
  esac

  bin/driver -name "$peer fsync=$mode" -ports "$ports" -workers "$workers" \
    -warm "${WARM:-20s}" -measure "${MEASURE:-10s}" "${args[@]}"
  stop_all
}

echo "WORK=$WORK" >&2
cp -R "$here"/{turn,langgraph-js} src/
{
  build stub
  build driver
  for peer; do install_peer "$peer"; done
} >&2
for peer; do
  for mode in ${MODES:-on off}; do measure "$peer" "$mode"; done
done
