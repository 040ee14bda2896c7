"""What each of the suite's subcommands does, and its pytest items. Private."""
