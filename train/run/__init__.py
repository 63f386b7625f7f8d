"""What keeps a run alive: its workdir, checkpoints, resuming, logs and hosts."""
