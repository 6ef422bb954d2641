"""The features that join a conversation, each through the `Feature` interface."""
