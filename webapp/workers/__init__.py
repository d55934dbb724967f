"""Workers and attempts as rows, the queue of waiting runs, and who may join the site."""
