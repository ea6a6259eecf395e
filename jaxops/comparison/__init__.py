"""How far one array is from another: criteria, metrics, and the report of `compare`."""
