"""Typed messages between parties, in one process or over gRPC with mutual TLS."""
