name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  suite:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install packages
        run: ./dev packages build test
      - name: Let bubblewrap make user namespaces
        if: runner.os == 'Linux'
        run: |
          sudo install -m 644 apparmor/sbx-bwrap /etc/apparmor.d/sbx-bwrap
          sudo apparmor_parser -r /etc/apparmor.d/sbx-bwrap
      - name: Run a command
        run: ./dev run -- echo hello
      - name: Test on the real kernel
        run: ./dev test
      - name: Test an installed copy
        run: tests/install
      - name: Run as a launchd agent
        if: runner.os == 'macOS'
        run: |
          build/sbxctl service install
          build/sbxctl doctor --no-autostart
          build/sbxctl service uninstall
