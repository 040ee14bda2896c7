"""The failures that each default branch expects, and how long it has expected them."""
