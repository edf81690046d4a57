"""Measure the runner beside other graders. README.md, here, has the method."""
