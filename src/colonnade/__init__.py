"""Vertical federated learning: joint models on columns that may not be pooled."""
