"""Which worker gets which attempt, and what happens when it goes quiet."""
