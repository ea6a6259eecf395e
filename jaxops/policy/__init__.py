"""Where an op would run on a chip, and where that is on this machine."""
