"""PyTorch modules and functions as programs for the tools."""
