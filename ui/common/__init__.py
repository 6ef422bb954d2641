"""What more than one front end uses."""
