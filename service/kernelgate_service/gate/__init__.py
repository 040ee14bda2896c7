"""Pull-request policy: what each event and command leads to, and what the checks say."""
