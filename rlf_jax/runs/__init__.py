"""A stored run: its workdir, checkpoints, logs and exports, and how each is opened again."""
