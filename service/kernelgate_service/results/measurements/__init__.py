"""Gates on what a job measures: op timings, and the coverage of changed lines."""
