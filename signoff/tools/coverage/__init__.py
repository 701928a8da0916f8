"""What code a test command runs, in Python, JavaScript, TypeScript, Go and Rust, whatever wraps the runner."""
