"""The screen's own command handlers and keys. `catalog` lists them."""
