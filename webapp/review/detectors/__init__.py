"""Each detector looks at one run, and gives a `Verdict`."""
