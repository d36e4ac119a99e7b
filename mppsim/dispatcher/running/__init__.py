"""Running a plan on the segments."""
