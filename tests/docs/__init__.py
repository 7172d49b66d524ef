"""The manual is held to the product: its code runs, and its references are whole."""
