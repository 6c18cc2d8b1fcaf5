#!/usr/bin/env bash
# Submits a Slurm job with one process for each GPU. It saves and requeues at its time limit.
#
#   launch/slurm.sh [--nodes=1] [--gpus-per-node=4] [--cpus-per-gpu=8] [--time=24:00:00]
#     [--mem=SIZE] [--partition=P] [--account=A] [--name=rlf] [--rlf=PATH] [--platform=cuda]
#     [--dry-run]
#     -- --config=so3_abo:paper --config.data.path=abo/ --workdir=runs/abo
#
# --mem is for each node, and is 32G a GPU unless given. An empty --mem= leaves it to the cluster.
# Every node must see the workdir, the data and the rlf command, installed with jax[cuda12].
set -euo pipefail
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"

nodes=1 gpus_per_node=4 cpus_per_gpu=8 time=24:00:00 partition='' account='' name=rlf rlf=rlf
mem=auto platform=cuda
parse "nodes= gpus_per_node= cpus_per_gpu= time= mem= partition= account= name= rlf= platform=" "$@"
require_count --nodes "$nodes"
require_count --gpus-per-node "$gpus_per_node"
require_count --cpus-per-gpu "$cpus_per_gpu"
[[ $mem != auto ]] || mem=$((32 * gpus_per_node))G
[[ $mem =~ ^([0-9]+[KMGTkmgt][Bb]?|0)?$ ]] || fail "--mem needs a size with a unit, such as 64G"
[[ $platform == cuda || $platform == rocm ]] || fail "--platform must be cuda or rocm"
$dry_run || command -v "$rlf" >/dev/null || fail "$rlf is not found; activate its environment"

# With the platform named, rlf refuses to fall back on the CPU.
# rlf exits with 143 once it has saved on SIGTERM. A cancelled job's script is killed before that.
job="#!/usr/bin/env bash
export JAX_PLATFORMS=$platform,cpu
srun --export=ALL --cpus-per-task=$cpus_per_gpu $(quoted "$rlf" "${rlf_flags[@]}") --distributed
status=\$?
if ((status == 143)); then scontrol requeue \"\$SLURM_JOB_ID\"; fi
exit \$status"

# Some clusters export nothing by default, which would lose PATH and RLF_CACHE_DIR.
run sbatch --job-name="$name" --nodes="$nodes" --time="$time" ${mem:+"--mem=$mem"} --export=ALL \
  --ntasks-per-node="$gpus_per_node" --gpus-per-node="$gpus_per_node" \
  --cpus-per-task="$cpus_per_gpu" --requeue --open-mode=append --signal=TERM@180 \
  ${partition:+"--partition=$partition"} ${account:+"--account=$account"} <<<"$job"
if $dry_run; then
  printf '%s\n' "$job"
fi
