"""Finding the commit that broke a branch."""
