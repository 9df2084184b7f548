load_from:
  - python_module: cvn_assets.definitions
