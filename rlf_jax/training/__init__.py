"""Three stage objectives, one loop. The objectives and `train_step` are pure functions."""
