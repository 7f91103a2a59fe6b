"""Files: the Parquet schemas, the one writer, and readers of what users bring."""
