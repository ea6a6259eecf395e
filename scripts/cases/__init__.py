"""Run CANN's system-test inputs through jaxops: `python -m scripts.cases PATH/cases.jsonl`."""
