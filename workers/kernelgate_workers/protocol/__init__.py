"""What a worker and the service say to each other. The service imports nothing else here."""
