# Builds the gallery and deploys it. Once, set Settings > Pages > Source to "GitHub Actions".
name: Pages

on:
  push:
    branches: [main, master]
  workflow_dispatch:

permissions:
  contents: read
  pages: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          lfs: true # or a model or image in Git LFS is checked out as a pointer file
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - name: Keep the model and the readings
        uses: actions/cache@v6
        with:
          path: |
            ~/.cache/huggingface
            .generator-cache
          key: gallery-${{ hashFiles('sentences.yaml', '**/*.md') }}
          restore-keys: gallery-
      - name: Install
        id: install
        run: |
          pip install torch --index-url https://download.pytorch.org/whl/cpu
          if grep -qiE '\blive\W*:' sentences.yaml; then
            pip install 'attention-gallery[live] @ GENERATOR_SOURCE'
            echo live=true >> "$GITHUB_OUTPUT"
          else
            pip install 'GENERATOR_SOURCE'
          fi
      - name: Install Node.js, which only `live` needs
        if: steps.install.outputs.live
        uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: attention-gallery build
      - id: pages
        uses: actions/configure-pages@v6
      - name: Link the 404 page home
        env:
          ADDRESS: ${{ steps.pages.outputs.base_url }}
        run: sed -i "s|<a id=\"home\">|<a href=\"$ADDRESS/\">|" site/404.html
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
