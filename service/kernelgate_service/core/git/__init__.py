"""The service's mirrors of repositories."""
