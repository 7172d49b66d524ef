"""Models: the protocol that clients speak, and the clients that come with the engine."""
