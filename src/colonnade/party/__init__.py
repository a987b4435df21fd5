"""One party's side of a job: what it agrees to, runs and keeps."""
