"""From `.mail`, Python or JSON to a checked plan. It does no I/O of its own."""
