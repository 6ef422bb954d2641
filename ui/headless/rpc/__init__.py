"""`--mode rpc`: commands and events as JSON lines."""
