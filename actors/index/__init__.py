"""The code index, behind `search_code`."""
