name: Test
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - if: runner.os != 'Windows'
        uses: mamba-org/setup-micromamba@v2
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap socat python3-pytest
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          xvfb-run -a npm test
      - if: runner.os == 'macOS'
        run: brew install pytest socat && npm test
      # code-server and the tests that use a POSIX shell do not run on Windows.
      - if: runner.os == 'Windows'
        shell: bash
        run: |
          npm run test:desktop
          npx vitest run test/shared test/webview test/core/platform test/core/hunks
