"""What a run's history implies of its files. Nothing here runs a command, and what is not known is a `Doubt`."""
