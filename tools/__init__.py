"""Programs for maintainers: they check the known defects, and write pages of the manual."""
