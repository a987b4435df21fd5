"""Shared values, their operations, and the one place where anything is opened."""
