# The linters.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - golangci-lint=2.12.2
  - mypy=1.20.0
  - ruff=0.16.9
  - h2=4.4.1 # for its type annotations
