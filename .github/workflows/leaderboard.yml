name: Leaderboard

on:
  pull_request:
    paths: ["reports/**"]
  push:
    branches: [main]
    paths: ["reports/**"]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: leaderboard-${{ github.ref }}

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      MVBENCH_CACHE: ${{ github.workspace }}/.data-cache
    steps:
      - uses: actions/checkout@v4
        with:
          # A pull request is checked out as a merge, whose first parent is the base.
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: pyproject.toml
      - uses: actions/cache@v4
        with:
          path: ${{ env.MVBENCH_CACHE }}
          key: data-${{ hashFiles('datasets/mvbench_datasets/catalogue.toml') }}
      - run: pip install . --requirement reports/requirements.txt
      - name: Rescore every result
        run: mvbench verify reports/ --strict
      - name: Fit a sample of the submitted results again
        if: github.event_name == 'pull_request'
        shell: bash
        run: >-
          git diff -z --name-only --diff-filter=d HEAD^1 HEAD -- 'reports/results/*.pack.json.gz'
          | xargs -0 --no-run-if-empty mvbench verify --strict --rerun 3 --
      # The committed site has pictures that packs cannot give, so it is checked, not built again.
      - name: Check that the site shows the packs
        if: github.event_name != 'pull_request'
        run: |
          mvbench report reports/results --site _site --format markdown >> "$GITHUB_STEP_SUMMARY"
          # The columns that name a row and give its place and score.
          diff <(cut -d, -f1-6,10 _site/downloads/standings.csv) \
               <(cut -d, -f1-6,10 reports/site/downloads/standings.csv)
      - uses: actions/upload-pages-artifact@v3
        with:
          path: reports/site

  deploy:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    needs: verify
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
