"""The steps of the workflow. Each reads files, computes tables, has `figures` draw them, and writes both.

A rule calls a step through `tidings step`, which turns JSON into the types of the step's signature. The numbers that a
step is compared with are in resources/published.yaml, and the files that it writes in resources/outputs.yaml.
"""
