"""Detection: cells that list labelled boxes or points, and the metrics that match them."""
