"""The WebSocket connection between front ends and a supervisor."""
