"""The build context of the scikit-learn agent. Only `solver` goes into its image."""
