"""The method on a frozen encoder's feature maps: act on the latent, then correct it."""
