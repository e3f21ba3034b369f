"""Tests in a real browser. A package, so that Playwright and its event loop stop when they end."""
