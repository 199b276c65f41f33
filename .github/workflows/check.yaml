name: R CMD check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.system }}, R ${{ matrix.r }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: ubuntu-latest, r: release }
          - { system: ubuntu-latest, r: "4.2" }
          - { system: macos-latest, r: release }
          - { system: windows-latest, r: release }
    steps:
      # A tarball takes the workspace's files through links.
      - run: git config --global core.symlinks true
      - uses: actions/checkout@v4
      - name: Add the Rust target that R for Windows links to
        if: runner.os == 'Windows'
        run: rustup target add x86_64-pc-windows-gnu
      - uses: r-lib/actions/setup-pandoc@v2
      - uses: r-lib/actions/setup-r@v2
        with:
          r-version: ${{ matrix.r }}
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          extra-packages: any::rcmdcheck
          needs: check
      # Without the crates inside, R CMD check warns that they are downloaded.
      - name: Put the crates into the package
        shell: bash
        run: scripts/vendor .
      - uses: r-lib/actions/check-r-package@v2
