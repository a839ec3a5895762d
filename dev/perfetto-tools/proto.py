"""Converts with Perfetto's own message types, from standard input to standard output.

perfetto-proto trace    a trace to JSON, one packet a line
perfetto-proto config   a trace config from text to its binary form
"""

import importlib
import json
import sys


def main() -> None:
    # Imported by name, because only the launcher's path has these packages.
    messages = importlib.import_module("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
    if sys.argv[1:] == ["trace"]:
        to_dict = importlib.import_module("google.protobuf.json_format").MessageToDict
        for packet in messages.Trace.FromString(sys.stdin.buffer.read()).packet:
            print(json.dumps(to_dict(packet, preserving_proto_field_name=True)))
    elif sys.argv[1:] == ["config"]:
        parse = importlib.import_module("google.protobuf.text_format").Parse
        sys.stdout.buffer.write(parse(sys.stdin.read(), messages.TraceConfig()).SerializeToString())
    else:
        sys.exit(__doc__)


main()
