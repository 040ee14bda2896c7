"""The service as a process: its socket, its logs and its local workers."""
