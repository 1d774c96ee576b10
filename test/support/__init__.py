"""Servers and table writers shared by the tests, the demo and the benchmarks."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]

# Other engines' files with their right answers. Optional, and kept beside the checkout.
SHARED = CHECKOUT.parent / "shared"

# No client that we start may look for cloud credentials or send loopback traffic to a proxy.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for _name in ("no_proxy", "NO_PROXY"):
    os.environ[_name] = ",".join(filter(None, [os.environ.get(_name), "127.0.0.1", "localhost"]))

# The server may run as another user, and must be able to read the tables that we write.
os.umask(0o022)
