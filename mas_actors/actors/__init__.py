"""The actor tree: runs, activations and tool calls, and the tokens that they pass down."""
