"""Each detector looks at one run and returns a `Verdict`. `registry` says how to add one."""
