"""What each test did: reading reports, storing them compactly, and asking about them."""
