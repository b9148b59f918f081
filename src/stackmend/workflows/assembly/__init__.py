"""The stages that `build`, `sync` and `wheel` share: solve, resolve, build, install and verify."""
