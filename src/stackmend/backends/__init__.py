"""The tools that do the work: uv, py-rattler, the package index and Slurm."""
