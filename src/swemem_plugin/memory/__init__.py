"""The plugin that runs beside an agent. Nothing here knows a harness, or reads a saved run."""
