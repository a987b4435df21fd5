"""One party's own data: read, type, bin and encode."""
