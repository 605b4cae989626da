"""The steps of the workflow: each reads files and writes tables and figures."""
