"""The service at Paddle's size and at ten times that, with simulated workers."""
