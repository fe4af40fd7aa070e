"""Carrying bytes between a server and its nodes. No other package imports Flower."""

import os

# What the environment says is meant for other Flower apps, such as a database to keep state in.
for _name in [name for name in os.environ if name.startswith("FLWR_") and name != "FLWR_HOME"]:
    del os.environ[_name]
# Flower reads these as it is imported, and would otherwise call its makers.
os.environ.update(
    FLWR_TELEMETRY_ENABLED="0",
    FLWR_DISABLE_UPDATE_CHECK="1",
    FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION="1",
    FLWR_TRACING_ENABLED="0",
    FLWR_LOG_LEVEL="CRITICAL",
)
