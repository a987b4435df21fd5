"""A partner for the gRPC tests: `python partner_process.py FOLDER NAME PATIENCE`.

It prints its port, serves one job from `bank`, obeying each Order, and prints how the job ended.
"""

import ctypes
import queue
import sys
from pathlib import Path

import msgspec
import numpy as np

from colonnade.errors import ColonnadeError, InputError
from colonnade.net.certificates import Identity
from colonnade.net.listen import Listener
from colonnade.net.network import Network


class Order(msgspec.Struct):
    verb: str
    amount: int


def obey(channel):
    while (order := channel.receive_record("order", Order)).verb != "finish":
        if order.verb == "exchange":
            theirs = channel.exchange("words", np.arange(order.amount, dtype=np.uint64))
            channel.send("sum", np.array(theirs.sum()))
        elif order.verb == "hold the GIL":
            ctypes.PyDLL(None).sleep(order.amount)
            channel.send("done", np.empty(0))
        elif order.verb == "refuse":
            raise InputError("a private detail")


def main(folder, name, patience):
    identity = Identity(*((folder / f"{name}.{part}").read_bytes() for part in ("key", "pem")))
    trusted = [(folder / "bank.pem").read_bytes()]
    calls, finished = queue.SimpleQueue(), queue.SimpleQueue()

    def hand_over(channel, caller):
        calls.put((channel, caller))
        finished.get()

    with Listener("127.0.0.1:0", identity, trusted, hand_over, patience=patience) as listener:
        print(listener.port, flush=True)
        channel, caller = calls.get()
        try:
            with Network([caller, name], 1, {0: channel}, channel.meter):
                print("started", flush=True)
                obey(channel)
            print("finished", flush=True)
        except (ColonnadeError, KeyboardInterrupt) as error:
            print(repr(error), flush=True)
        finished.put(None)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]))
