"""Who compresses, and what. Policies propose; the session commits."""
