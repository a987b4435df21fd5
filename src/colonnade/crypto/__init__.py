"""Random streams, oblivious transfer, the private product and the OPRF."""
