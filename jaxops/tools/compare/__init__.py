"""`compare`: pairs the arrays of two trees, files or folders."""
