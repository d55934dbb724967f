"""The one service that agents can reach. It never computes a score."""
