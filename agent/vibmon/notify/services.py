"""Delivery through Apprise. The daemon never imports this: it runs it as a child, which gives the memory back.

The child takes pickled errands on its standard input, and answers with pickled progress.
"""

import logging
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator

from apprise import Apprise, AppriseAsset, NotifyFormat, OverflowMode

from vibmon.notify.notice import Errand, Progress

READ_TIMEOUT_S = 30.0  # with Apprise's 4 s, a slow service would get each message again at every retry
DEADLINE_S = 180  # the child then ends, even if the daemon is gone
DETAILS = "`apprise -vv -b test --config FILE` on the file of URLs shows why."


def deliver(errand: Errand) -> Iterator[Progress]:
    """Stops at the first failure, so that messages keep their order."""
    logging.getLogger("apprise").disabled = True  # its messages quote parts of the URL
    asset = AppriseAsset(app_id="vibmon", app_desc="vibmon", image_url_mask="", image_url_logo="")
    if not (service := Apprise.instantiate(errand.url, asset)):
        yield Progress(errand.number, "", fault=f"Notification URL {errand.number} is not one that Apprise can use.")
        return
    if "rto=" not in errand.url:
        service.socket_read_timeout = READ_TIMEOUT_S
    if "overflow=" not in errand.url:
        service.overflow_mode = OverflowMode.SPLIT  # a service would refuse a long message for ever
    name, sender = str(service.service_name), Apprise(service, asset)
    yield Progress(errand.number, name)
    for delivered, notice in enumerate(errand.notices):
        body = f"{notice.body}\n{notice.time}".strip()
        if not sender.notify(body, notice.title, notice.tone.value, NotifyFormat.TEXT):
            fault = f"Notification URL {errand.number} ({name}) cannot be reached, or refused the message. {DETAILS}"
            yield Progress(errand.number, name, delivered, fault)
            return
        yield Progress(errand.number, name, delivered + 1)


def _serve() -> None:
    """A thread for each URL, so that a slow one holds up no other."""
    signal.alarm(DEADLINE_S)
    os.nice(5)
    answers, sys.stdout = sys.stdout.fileno(), sys.stderr

    def run(errand: Errand) -> None:
        for progress in deliver(errand):
            os.write(answers, pickle.dumps(progress))  # short enough for a pipe to keep it whole

    threads = [threading.Thread(target=run, args=[errand]) for errand in pickle.load(sys.stdin.buffer)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


if __name__ == "__main__":
    _serve()
