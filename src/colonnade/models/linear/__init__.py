"""Generalised linear models and scorecards."""
