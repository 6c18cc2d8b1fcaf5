"""Using a steerer, which moves the latents of a frozen encoder. `fitting/` makes one."""
