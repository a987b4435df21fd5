"""Record linkage: finding the rows that the parties have in common, and nothing else."""
