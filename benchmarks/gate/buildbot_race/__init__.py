"""kernelgate beside Buildbot: the same repository, webhooks and jobs, one after the other."""
