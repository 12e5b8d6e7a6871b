"""The `cra` command, and what the binaries in experiments/ share with it."""
