"""GitHub's API, and the inbox and outbox between it and the database. It holds no policy."""
