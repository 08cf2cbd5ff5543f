"""replicas.py PID: two servers give the same bytes, and a client behind the proxy outlives the first."""

import os
import signal
import sys
import time

import grpc


def raw_answers(port: int) -> list[bytes]:
    channel = grpc.insecure_channel(f"127.0.0.1:{port}")
    names = list(channel.unary_stream("/api.Registry/ListPackages")(b""))
    listing = list(channel.unary_stream("/api.Registry/ListBundles")(b""))
    # A PackageName has the same form as a GetPackageRequest.
    return names + listing + [channel.unary_unary("/api.Registry/GetPackage")(name) for name in names]


expected = raw_answers(50051)
assert len(expected) > 100 and expected == raw_answers(50052), "the two servers answer differently"

list_packages = grpc.insecure_channel("127.0.0.1:50050").unary_stream("/api.Registry/ListPackages")
for call in range(300):
    if call == 100:
        os.kill(int(sys.argv[1]), signal.SIGTERM)
    assert next(list_packages(b"", timeout=5)) == expected[0]
    time.sleep(0.005)
print(f"{len(expected)} answers are byte-identical, and 300 calls outlived a replica")
