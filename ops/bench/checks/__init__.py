"""The items of `wide.py`. Each takes a `Bench`, and prints its figures beside their bars."""
