"""The plagiarism detector, with the reference notebooks and the pages that it needs."""
