"""Verify a caller as they speak: python examples/telephone_stream.py URL NAME CALL.ulaw

The file stands in for a line, which gives 20 ms of 8 kHz µ-law at a time. The key is in $KEY.
"""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

url, name, call = sys.argv[1:]


def send_line(socket):
    with Path(call).open("rb") as line, suppress(ConnectionClosed):
        while packet := line.read(160):
            socket.send(packet)
            time.sleep(0.02)
        socket.send("end")


with connect(url, additional_headers={"Authorization": f"Bearer {os.environ['KEY']}"}) as socket:
    socket.send(json.dumps({"encoding": "mulaw", "claim": name}))
    threading.Thread(target=send_line, args=[socket], daemon=True).start()
    for message in socket:
        print(message, flush=True)
