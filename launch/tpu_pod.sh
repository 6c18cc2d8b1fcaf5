#!/usr/bin/env bash
# Queues for a TPU pod, installs this checkout on all workers, trains, and starts over after a
# preemption. Keep it running until the end, when it deletes the pod that it made.
#
#   launch/tpu_pod.sh --project=P --zone=Z --workdir=gs://bucket/run [--name=rlf]
#     [--type=v5litepod-16] [--runtime=v2-alpha-tpuv5-lite] [--spot] [--setup=COMMAND]
#     [--attempts=20] [--poll-seconds=60] [--keep] [--dry-run] -- --config=so2_brdf:paper
#
# --setup runs on every new worker, to fetch or mount the data. --keep leaves the pod up.
set -euo pipefail
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"

project='' zone='' workdir='' name=rlf type=v5litepod-16 runtime=v2-alpha-tpuv5-lite
spot='' setup='' attempts=20 poll_seconds=60 keep=false
parse "project= zone= workdir= name= type= runtime= spot setup= attempts= poll_seconds= keep" "$@"
[[ $project && $zone ]] || fail "give --project and --zone"
[[ $workdir == gs://?* ]] || fail "--workdir must be gs://..., since a preempted pod loses its disks"
[[ " ${rlf_flags[*]}" != *" --workdir"* ]] || fail "give --workdir before the --"
require_count --attempts "$attempts"
[[ $poll_seconds =~ ^[0-9]+$ ]] || fail "--poll-seconds must be a whole number"

place=("--project=$project" "--zone=$zone")
ours=false
scratch=$(mktemp -d)

# Empty where there is no such request.
state() {
  for _ in 1 2 3 4 5; do
    gcloud compute tpus queued-resources list "${place[@]}" \
      "--filter=name~/$name\$" "--format=value(state.state)" && return
    sleep "$poll_seconds"
  done
  fail "gcloud cannot list the queued resources"
}

create() {
  run gcloud compute tpus queued-resources create "$name" "${place[@]}" "--node-id=$name" \
    "--accelerator-type=$type" "--runtime-version=$runtime" ${spot:+--spot}
  ours=true
}

delete() {
  run gcloud compute tpus queued-resources delete "$name" "${place[@]}" --force --quiet
  ours=false
}

wait_until_active() {
  local now
  $dry_run && create && return
  while true; do
    now=$(state)
    case $now in
    ACTIVE) return ;;
    '') create ;;
    SUSPENDED) delete ;;
    FAILED) fail "the request $name failed; see gcloud compute tpus queued-resources describe" ;;
    *) sleep "$poll_seconds" ;;
    esac
  done
}

on_all_workers() {
  run gcloud compute tpus tpu-vm ssh "$name" "${place[@]}" --worker=all "--command=$1"
}

install() {
  run gcloud compute tpus tpu-vm scp "$scratch/rlf_jax.tgz" "$name:" "${place[@]}" --worker=all &&
    # A lost connection can leave the last attempt running. The workers' own Python is too old.
    on_all_workers "set -e; pkill -KILL -x rlf || true
mkdir -p rlf_jax; tar -xzf rlf_jax.tgz -C rlf_jax; cd rlf_jax
python3 -m pip install --quiet --user uv
test -d .venv || python3 -m uv venv --python 3.12 .venv
python3 -m uv pip install --quiet --python .venv --editable '.[gcs]' 'jax[tpu]'
$setup"
}

train() {
  on_all_workers "cd rlf_jax && $(quoted .venv/bin/rlf "${rlf_flags[@]}" "--workdir=$workdir") --distributed"
}

# shellcheck disable=SC2317,SC2329 # The trap calls it.
clean_up() {
  rm -rf "$scratch"
  if $ours && ! $keep; then delete; fi
}
trap clean_up EXIT

run tar -czf "$scratch/rlf_jax.tgz" -C "$checkout" --exclude=__pycache__ \
  pyproject.toml README.md rlf_jax configs
for ((attempt = 1; attempt <= attempts; attempt++)); do
  wait_until_active
  status=0
  { install && train; } || status=$?
  ((status != 0)) || exit 0
  # A preemption takes a moment to show. 255 is a lost connection, and 143 is rlf's own stop.
  sleep "$poll_seconds"
  if [[ $status != 255 && $status != 143 && $(state) == ACTIVE ]]; then
    fail "the job failed with status $status on a healthy pod, so another try would too"
  fi
  echo "Attempt $attempt of $attempts was cut off; the next resumes from $workdir" >&2
done
fail "gave up after $attempts attempts; the same command resumes"
