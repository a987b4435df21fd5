"""Run by test_namespaces.py, as root of private network and mount namespaces.

Each party gets a network namespace of its own. A cable joins the bank's to each partner's, and
a routing rule there lets out only replies from the served port.
"""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

PORT, BAIT = 7443, 8000
SUBNETS = {"telco": "10.1.0", "shop": "10.2.0"}  # The bank is .1 on each, and the partner .2.
COLONNADE = [sys.executable, "-m", "colonnade"]
LISTEN = f"import socket; s = socket.create_server(('', {BAIT})); print(flush=True); input()"
CONNECT = "import socket, sys; socket.create_connection((sys.argv[1], int(sys.argv[2])), 10)"


def within(name, *command):
    return ["ip", "netns", "exec", name, *map(str, command)]


def wire():
    steps = ["mount -t tmpfs none /run", "ip netns add bank"]
    for name, subnet in SUBNETS.items():
        steps += [
            f"ip netns add {name}",
            f"ip -n bank link add to-{name} type veth peer name to-bank netns {name}",
            f"ip -n bank address add {subnet}.1/24 dev to-{name}",
            f"ip -n bank link set to-{name} up",
            f"ip -n {name} address add {subnet}.2/24 dev to-bank",
            f"ip -n {name} link set to-bank up",
        ]
    for step in steps:
        subprocess.run(step.split(), check=True)


def wall(name):
    for rule in (f"priority 1 ipproto tcp sport {PORT} lookup main", "priority 2 iif lo prohibit"):
        subprocess.run(["ip", "-n", name, "rule", "add", *rule.split()], check=True)


def reaches(name, host, port):
    command = within(name, sys.executable, "-c", CONNECT, host, port)
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def main(folder):
    def start(name, *command):
        process = subprocess.Popen(within(name, *command), stdin=-1, stdout=-1)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process.stdout

    def bank(*arguments):
        command = within("bank", *COLONNADE, *arguments, *parties, *options("bank"))
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    def options(name):
        return ["--home", folder / name / "home", "--json"]

    def dial_the_bank():
        return [reaches(name, f"{subnet}.1", BAIT) for name, subnet in SUBNETS.items()]

    parties = [f"--party=bank={folder}/bank/table.csv"]
    parties += [f"--party={n}=grpcs://{net}.2:{PORT}/customers" for n, net in SUBNETS.items()]
    with ExitStack() as stack:
        outputs = [start("bank", sys.executable, "-c", LISTEN)]
        for name in SUBNETS:
            outputs += [
                start(name, *COLONNADE, "serve", f"--listen=0.0.0.0:{PORT}", *options(name))
            ]
        for output in outputs:
            output.readline()
        facts = {"open": dial_the_bank()}
        for name in SUBNETS:
            wall(name)
        facts["walled"] = dial_the_bank()
        facts["between"] = [reaches("telco", "10.2.0.2", PORT), reaches("shop", "10.1.0.2", PORT)]
        run = folder / "bank" / "run"
        facts["train"] = bank("train", "--label=y", "--trees=4", "--depth=3", "--out", run)
        facts["predict"] = bank("predict", run, "--out", folder / "bank" / "scores.csv")
    print(json.dumps(facts))


if __name__ == "__main__":
    wire()
    if sys.argv[1:]:
        main(Path(sys.argv[1]))
    else:  # Only a test of what this system allows.
        wall("telco")
