"""Background work: steps on rows, the broker, threads, and the pool of graders."""
