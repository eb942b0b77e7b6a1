name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # Debian has every server and the browser as a plain package. Ubuntu's Chromium is a snap.
    container:
      image: debian:bookworm
      options: --init --shm-size 1g
    timeout-minutes: 40
    env:
      LANG: C.UTF-8
    steps:
      - uses: actions/checkout@v4
      - run: ./dev test
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: test-reports
          path: "**/target/surefire-reports/"
