"""An earlier unseen set, whose profiles have since led to changes in `accelerate`."""
