"""The recall actor: finds earlier conversations by meaning."""
