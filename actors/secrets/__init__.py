"""Knowing which values are secret, and masking them in text that is saved or sent."""
