"""The A2A protocol, through the official SDK."""

import os

# The SDK's deprecated tracing is on by default, and warns when its client or server is imported.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
