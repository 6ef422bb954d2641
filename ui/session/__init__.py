"""What every front end shares: one client of the sessions that it has open."""
