"""Starts the installed studio, and fetches its page and that page's script."""

import re
import signal
import subprocess
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener

COMMAND = ["action-recognition", "studio", "--model", "lab.model", "--port", "0"]

with subprocess.Popen(
    COMMAND, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
) as studio:
    try:
        address = next(
            found[0] for line in studio.stdout if (found := re.search(r"http://\S+/", line))
        )
        fetch = build_opener(ProxyHandler({})).open
        script = re.search(r'src="([^"]+\.js)"', fetch(address).read().decode())[1]
        assert fetch(urljoin(address, script)).read()
    finally:
        studio.send_signal(signal.SIGINT)
assert studio.returncode == 0
print("The studio serves its page.")
