name: Tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          # `make check-revisions` installs an earlier commit.
          fetch-depth: 0
          persist-credentials: false
      # For `make check-install`.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.15"
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: pyproject.toml
      - run: .ci/run
