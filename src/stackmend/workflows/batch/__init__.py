"""Many specs, built here or on Slurm. Whoever builds an item writes its result, so any process can be killed."""
