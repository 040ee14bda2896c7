"""Input classes, and the covering arrays that pair them."""
