"""What people and their programs ask over HTTP."""
