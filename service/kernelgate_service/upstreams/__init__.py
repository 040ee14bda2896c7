"""What jobs take from other repositories and from package indexes, pinned for each run."""
