#!/usr/bin/env bash
# Trains the two steerers that the packages ship, as FOLDER/sd-vae.npz and FOLDER/sdxl-vae.npz.
#
#   launch/packaged_steerers.sh BSDS500 FOLDER [flags of rlf]
#
# BSDS500 holds that dataset's train/, test/ and val/ photographs. The same command goes on after an
# interruption. Expect about ten hours on one core that has bfloat16, with
# --config.autoencoder_dtype=bfloat16.
set -euo pipefail
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"

if (($# < 2)); then
  usage >&2
  exit 1
fi
pictures=$1 folder=$2 flags=("${@:3}")

# round NAME AUTOENCODER START ORBITS POLISHING_RATE, then the steps of each stage.
round() {
  rlf --config=sd_vae --workdir="$folder/$1" --config.data.path="$pictures" \
    --config.autoencoder="stabilityai/$2" --config.start_from="$3" --config.data.orbits="$4" \
    --config.regression.learning_rate=1.5e-3 --config.polishing.learning_rate="$5" \
    --config.regression.steps="$6" --config.refinement.steps="$7" \
    --config.polishing.steps="$8" --config.flow.steps="$9" ${flags[@]+"${flags[@]}"}
}

# This smaller steerer for Stable Diffusion had two hours of training on the same photographs.
start=$checkout/tests/fixtures/format_1_steerer.npz

round sd-1 sd-vae-ft-mse "$start" 0.45 2e-4 2000 1800 600 1000
round sd-2 sd-vae-ft-mse "$folder/sd-1" 0.45 3e-4 0 0 1800 800
round sd-3 sd-vae-ft-mse "$folder/sd-2" 1.25 2e-4 3500 6000 420 800
round sdxl-1 sdxl-vae "$folder/sd-1" 0.45 2e-4 3000 1200 500 600
round sdxl-2 sdxl-vae "$folder/sdxl-1" 1.25 2e-4 6000 5000 420 800

cp "$folder/sd-3/steerer.npz" "$folder/sd-vae.npz"
cp "$folder/sdxl-2/steerer.npz" "$folder/sdxl-vae.npz"
