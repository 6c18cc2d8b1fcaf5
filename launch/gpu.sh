#!/usr/bin/env bash
# Trains on this machine's NVIDIA GPUs, making a virtual environment first if there is none.
#
#   launch/gpu.sh [--gpus=0,1] [--cuda=12] [--venv=DIR] [--dry-run] -- --config=so2_brdf:paper
set -euo pipefail
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"

gpus='' cuda=12 venv=$checkout/.venv-gpu
parse "gpus= cuda= venv=" "$@"
require_count --cuda "$cuda"

# The pinned jax chooses its own CUDA plugin.
if [[ ! -x $venv/bin/rlf ]]; then
  run python3 -m venv "$venv"
  run "$venv/bin/pip" install --constraint "$checkout/constraints.txt" \
    --editable "$checkout" "jax[cuda$cuda]"
fi
# With the platform named, rlf refuses to fall back on the CPU.
command=(env "JAX_PLATFORMS=cuda,cpu" ${gpus:+"CUDA_VISIBLE_DEVICES=$gpus"} "$venv/bin/rlf")
run exec "${command[@]}" "${rlf_flags[@]}"
