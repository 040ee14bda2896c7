"""Files that excuse known failures: reading, applying and rewriting them."""
