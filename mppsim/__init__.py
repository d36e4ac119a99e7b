"""An MPP SQL cluster on an emulated network, for studying runtime join filters."""
