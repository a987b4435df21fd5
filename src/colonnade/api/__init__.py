"""The Python interface. Its names are exported by the `colonnade` package."""
