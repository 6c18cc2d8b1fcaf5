"""Turntables, videos and meshes: how well they are read, and how good a spin is."""
