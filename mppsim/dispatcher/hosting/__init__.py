"""Where segments run, and how much memory they may have."""
