"""Training and evaluation of the page readers."""
