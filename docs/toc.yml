root: README
subtrees:
  - caption: Guides
    entries:
      - file: docs/guides/speed
      - file: docs/guides/precision
      - file: docs/guides/port
      - file: docs/guides/ascend
      - file: docs/guides/kernel
  - caption: Concepts
    entries:
      - file: docs/concepts/accuracy
      - file: docs/concepts/chips
      - file: docs/concepts/verdicts
  - caption: Reference
    entries:
      - file: docs/reference/api
        entries:
          - glob: docs/reference/api/*
      - file: docs/reference/commands
      - file: docs/reference/ops
        entries:
          - file: docs/reference/catalogue
      - file: docs/reference/formats
      - file: docs/reference/benchmarks
        entries:
          - file: docs/reference/timings
      - file: docs/contributing
      - file: CHANGELOG
  - caption: Notebooks
    entries:
      - file: notebooks/tour
      - file: notebooks/accelerate
      - file: notebooks/drift
      - file: notebooks/diverge
      - file: notebooks/explain
      - file: notebooks/deploy
      - file: notebooks/property_testing
