"""The colonnade command, with every partner behind a link of 1 Gbit/s and a 40 ms round trip."""

from contextlib import ExitStack

from slow_link import HOST, slow_link

import colonnade.net.dial
from colonnade.cli import main

if __name__ == "__main__":
    direct = colonnade.net.dial.dial
    with ExitStack() as proxies:

        def dial(address, *arguments, **options):
            port = proxies.enter_context(slow_link(int(address.rpartition(":")[2])))
            return direct(f"{HOST}:{port}", *arguments, **options)

        colonnade.net.dial.dial = dial
        main()
