"""Readers of tensor files, dumps and golden manifests."""
