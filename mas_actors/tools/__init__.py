"""The host's functions, bound to the tools that a workflow declares."""
