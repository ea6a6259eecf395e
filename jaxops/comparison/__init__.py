"""Whether two results agree: metrics, acceptance standards and tensor files."""
