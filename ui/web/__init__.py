"""The browser view: a page on loopback that is one more client of the gateway."""
