"""The files of upstream MLE-bench: a clone of it, and the data that it prepares."""
