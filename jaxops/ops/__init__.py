"""The public ops, a module per family. An op is a function and one record."""
