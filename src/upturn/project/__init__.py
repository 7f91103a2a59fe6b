"""A pipeline project: its params, fingerprints and work folders, and the glue to DVC, Prefect and MLflow."""
