"""What people see: metrics, summaries and progress."""
