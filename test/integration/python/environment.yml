# What the Python client is built and tested with. conda-forge has Flight for PyArrow 23 and no later.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytest=9.1.1
  - h2=4.4.1
  - pyarrow=23.0.1
  - libarrow-flight=23.0.1
  - python-duckdb=1.5.1
  - polars=1.44.2
  - pandas=3.0.6
  - deltalake=1.5.0
  - pip
  - setuptools=84.0.0
