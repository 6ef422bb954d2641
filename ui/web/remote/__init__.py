"""Reaching the page from a phone, through a relay that cannot read what it forwards."""
