"""Looking over what changed: `/diff`, reverting one hunk, and `/review`."""
