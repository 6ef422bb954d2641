"""The wire formats. Each module holds one `DIALECT`, and does no I/O."""
