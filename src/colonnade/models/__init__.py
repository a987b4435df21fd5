"""Models that several parties train and score together."""
