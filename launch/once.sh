#!/usr/bin/env bash
# Runs a command on a TPU worker at most once, and shows its output and status to every caller.
# gcloud repeats its remote command after a lost connection, while the first one still runs.
#
#   once.sh FOLDER COMMAND
set -euo pipefail

folder=$1
mkdir -p "$folder"
touch "$folder/log"
# Only the first caller makes `started`. The others wait for its lock.
# shellcheck disable=SC2016
nohup flock --close "$folder/lock" bash -c \
  'if mkdir "$0/started"; then bash -c "$1" >>"$0/log" 2>&1; echo $? >"$0/status"; fi' \
  "$folder" "$2" </dev/null >/dev/null 2>&1 &
tail --lines=+1 --follow --sleep-interval=0.1 --pid=$! "$folder/log"
# With no status the worker has restarted, which counts as being stopped.
exit "$(cat "$folder/status" 2>/dev/null || echo 143)"
