"""The actor that questions a model server for a front end, outside any conversation."""
