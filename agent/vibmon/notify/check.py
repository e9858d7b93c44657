"""Whether notifications will get through, for `init` and `doctor`."""

from collections.abc import Sequence

from vibmon.errors import VibmonError
from vibmon.notify.notice import Errand, Notice, Tone

TEST = Notice(Tone.INFO, "vibmon: a test", "Warnings and alarms will reach you here.")


def check_urls(urls: Sequence[str], send_test: bool = False) -> str:
    """Names their services, or raises with what is wrong. Neither shows any part of a URL."""
    from vibmon.notify.services import deliver

    if not urls:
        raise VibmonError("The file named by notify.urls_file holds no URL, so nobody is told of an alarm.")
    errands = (Errand(number, url, (TEST,) if send_test else ()) for number, url in enumerate(urls, 1))
    outcomes = [list(deliver(errand))[-1] for errand in errands]
    if faults := [outcome.fault for outcome in outcomes if outcome.fault]:
        raise VibmonError(" ".join(faults))
    return ", ".join(outcome.service for outcome in outcomes)
