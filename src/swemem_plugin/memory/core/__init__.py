"""Steps, events and Eq. 2. Nothing here does I/O."""
