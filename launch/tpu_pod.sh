#!/usr/bin/env bash
# Queues for a TPU pod, installs this checkout on all workers, trains, and starts over after a
# preemption. Keep it running until the end, when it deletes the pod that it made.
#
#   launch/tpu_pod.sh --project=P --zone=Z --workdir=gs://bucket/run [--name=rlf]
#     [--type=v5litepod-16] [--runtime=VERSION] [--spot] [--setup=COMMAND]
#     [--attempts=20] [--poll-seconds=60] [--keep] [--dry-run] -- --config=so2_brdf:paper
#
# --setup runs on every new worker, to fetch or mount the data. --keep leaves the pod up.
# --runtime follows --type unless given. The name must be free: only a pod that this run made is
# used or deleted.
set -euo pipefail
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"

project='' zone='' workdir='' name=rlf type=v5litepod-16 runtime=''
spot='' setup='' attempts=20 poll_seconds=60 keep=false
parse "project= zone= workdir= name= type= runtime= spot setup= attempts= poll_seconds= keep" "$@"
[[ $project && $zone ]] || fail "give --project and --zone"
[[ $workdir == gs://?* ]] || fail "--workdir must be gs://..., since a preempted pod loses its disks"
[[ " ${rlf_flags[*]}" != *" --workdir"* ]] || fail "give --workdir before the --"
require_count --attempts "$attempts"
[[ $poll_seconds =~ ^[0-9]+$ ]] || fail "--poll-seconds must be a whole number"
[[ $name =~ ^[A-Za-z][A-Za-z0-9_-]*$ ]] || fail "--name must be a letter, then letters, digits or -"
if [[ ! $runtime ]]; then
  case $type in
  v6e-*) runtime=v2-alpha-tpuv6e ;;
  v5p-*) runtime=v2-alpha-tpuv5 ;;
  v5litepod-*) runtime=v2-alpha-tpuv5-lite ;;
  v[234]-*) runtime=tpu-ubuntu2204-base ;;
  *) fail "no runtime is known for --type=$type; give --runtime" ;;
  esac
fi

place=("--project=$project" "--zone=$zone")
deletion=(gcloud compute tpus queued-resources delete "$name" "${place[@]}" --force --quiet)
# A preempted worker closes no connection, so ssh would wait for ever.
keep_alive=(-oServerAliveInterval=30 -oServerAliveCountMax=4 -oConnectTimeout=30)
# `made` is the time at which our request was made, which tells it from a later one of its name.
ours=false made='' now='' training=false
# A worker that restarts makes its peers abort, as a fault in the job would each time.
crashes=0 most_crashes=3

# gcloud would find these out only once the pod is up, and billed.
check_ssh_key() {
  local key=~/.ssh/google_compute_engine fingerprint held
  [[ -f $key ]] || fail "gcloud has no ssh key yet; run: ssh-keygen -t rsa -f $key && ssh-add $key"
  fingerprint=$(ssh-keygen -lf "$key" | cut -d ' ' -f 2) || fail "$key is not an ssh key"
  if held=$(ssh-add -l 2>/dev/null); then
    [[ $held == *"$fingerprint"* ]] || fail "ssh-agent lacks gcloud's key; run: ssh-add $key"
  elif ! ssh-keygen -y -P '' -f "$key" &>/dev/null; then
    fail "gcloud's key has a passphrase; start ssh-agent and run: ssh-add $key"
  fi
}

# Sets `now` to the request's state, or to nothing, and gives up a request that is ours no more.
# Inside a trap, a bare `return` would give a stale status.
look() {
  local listed created
  for _ in 1 2 3 4 5; do
    if listed=$(gcloud compute tpus queued-resources list "${place[@]}" \
      "--filter=name~/$name\$" "--format=value(state.state,createTime)"); then
      read -r now created <<<"$listed"
      [[ ! $made || $created == "$made" ]] || ours=false
      ! $ours || made=$created
      return 0
    fi
    sleep "$poll_seconds"
  done
  return 1
}

look_or_fail() {
  look || fail "gcloud cannot list the queued resources"
}

create() {
  # Set first, since Ctrl-C can stop gcloud after the request has gone out.
  ours=true made=''
  run gcloud compute tpus queued-resources create "$name" "${place[@]}" "--node-id=$name" \
    "--accelerator-type=$type" "--runtime-version=$runtime" ${spot:+--spot} && return 0
  ours=false
  fail "gcloud could not request $name; see gcloud compute tpus queued-resources list"
}

# Google refuses to delete a request that is between two states, so this waits those out.
delete() {
  local refusals=0
  $dry_run && run "${deletion[@]}" && return 0
  while ((refusals < 5)); do
    look || return 1
    $ours || return 0
    case $now in
    '') return 0 ;;
    CREATING | PROVISIONING | SUSPENDING | DELETING) echo "Waiting, since $name is $now" >&2 ;;
    *)
      "${deletion[@]}" && return 0
      refusals=$((refusals + 1))
      ;;
    esac
    sleep "$poll_seconds"
  done
  return 1
}

wait_until_active() {
  $dry_run && create && return 0
  while true; do
    look_or_fail
    [[ ! $now || $now == DELETING ]] || $ours ||
      fail "a pod named $name exists, and this run did not make it; choose another --name"
    case $now in
    ACTIVE) return ;;
    '') create ;;
    SUSPENDED)
      delete || fail "gcloud cannot delete the preempted $name"
      ours=false
      ;;
    FAILED)
      gcloud compute tpus queued-resources describe "$name" "${place[@]}" "--format=yaml(state)" >&2
      fail "the request $name failed, for the reason above"
      ;;
    *) sleep "$poll_seconds" ;;
    esac
  done
}

on_all_workers() {
  run gcloud compute tpus tpu-vm ssh "$name" "${place[@]}" --worker=all \
    "${keep_alive[@]/#/--ssh-flag=}" "--command=$1"
}

# once_on_all_workers STEP COMMAND: however often gcloud reconnects, COMMAND runs once an attempt.
once_on_all_workers() {
  on_all_workers "$(quoted bash once.sh "rlf_launches/$launch-$attempt-$1" "$2")"
}

# An earlier attempt may still be running. The workers' own Python is too old.
# The pinned jax chooses its own libtpu.
install() {
  run gcloud compute tpus tpu-vm scp "$scratch/rlf_jax.tgz" "$checkout/launch/once.sh" "$name:" \
    "${place[@]}" --worker=all "${keep_alive[@]/#/--scp-flag=}" &&
    once_on_all_workers install "set -e; pkill -KILL -x rlf || true
mkdir -p rlf_jax; tar -xzf rlf_jax.tgz -C rlf_jax; cd rlf_jax
python3 -m pip install --quiet --user uv
test -d .venv || python3 -m uv venv --python 3.11 .venv
python3 -m uv pip install --quiet --python .venv --constraint constraints.txt \
  --editable '.[gcs]' 'jax[tpu]'
$setup"
}

train() {
  local command=(.venv/bin/rlf "${rlf_flags[@]}" "--workdir=$workdir" --distributed)
  training=true
  once_on_all_workers train "cd rlf_jax && JAX_PLATFORMS=tpu,cpu $(quoted "${command[@]}")"
}

# shellcheck disable=SC2317,SC2329 # The traps call these.
{
  fail_as_billed() {
    fail "$name may still be up, and billed; delete it with: $(quoted "${deletion[@]}")"
  }

  clean_up() {
    # The terminal may be gone, and a message that fails must not stop the deletion.
    set +e
    rm -rf "$scratch"
    if $ours && ! $keep; then
      trap fail_as_billed INT TERM
      delete || fail_as_billed
    elif $training && look && $ours; then
      on_all_workers "pkill -TERM -x rlf || true"
    fi
  }
}

$dry_run || command -v gcloud >/dev/null || fail "gcloud is not found; install the Google Cloud CLI"
$dry_run || check_ssh_key
scratch=$(mktemp -d)
launch=$(date +%Y%m%d-%H%M%S)-$$
trap clean_up EXIT
trap 'exit 130' INT

run tar -czf "$scratch/rlf_jax.tgz" -C "$checkout" --exclude=__pycache__ \
  pyproject.toml constraints.txt README.md rlf_jax configs
for ((attempt = 1; attempt <= attempts; attempt++)); do
  wait_until_active
  status=0
  { install && train; } || status=$?
  training=false
  ((status != 0)) || exit 0
  # A preemption takes a moment to show. 255 is a lost connection, and 143 is rlf's own stop.
  sleep "$poll_seconds"
  if [[ $status != 255 && $status != 143 ]] && look_or_fail && [[ $now == ACTIVE ]]; then
    ((status > 128)) || fail "the job failed with status $status on a healthy pod"
    ((++crashes <= most_crashes)) || fail "the job crashed $crashes times, last with status $status"
  fi
  echo "Attempt $attempt of $attempts was cut off; the next resumes from $workdir" >&2
done
fail "gave up after $attempts attempts; the same command resumes"
