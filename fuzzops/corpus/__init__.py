"""The file format of stored cases, and the folders that hold them."""
