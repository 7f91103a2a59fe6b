"""One script for each stage of `dvc.yaml`. Each reads its inputs, calls the library and writes its output."""
