"""The screen's own command handlers and keys. `bindings.load` picks up every module here."""
