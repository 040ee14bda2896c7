"""What a job measures: op timings, and the coverage of changed lines."""
