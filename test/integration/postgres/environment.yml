# The server whose exports the postgres suite loads.
channels:
  - conda-forge
dependencies:
  - postgresql=17.10
