"""A reader for each file format. `formats` chooses among them."""
