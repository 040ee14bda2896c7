"""What every other part stands on: settings, the database, files, git and background tasks."""
