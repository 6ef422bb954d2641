"""The page that shows a diff."""
