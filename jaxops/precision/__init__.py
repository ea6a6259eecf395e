"""The precision engine: runs a traced function in other dtypes, and judges what rounding does."""
