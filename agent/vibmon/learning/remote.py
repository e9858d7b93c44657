"""Commands that reach the daemon over MQTT. Nobody is there to ask or to answer, so a refusal becomes an event."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from vibmon.errors import VibmonError
from vibmon.learning import acceptance, teaching
from vibmon.learning.child import Child
from vibmon.reading import EventKind
from vibmon.store.database import Store, open_store
from vibmon.store.writer import Writer

WHO = "MQTT"
ACTIONS = {
    "acknowledge": teaching.acknowledge,
    "resolve": teaching.resolve,
    "relearn": teaching.relearn,
    "note": teaching.add_note,
}

log = logging.getLogger(__name__)


def obey(writer: Writer, action: str, sensors: Sequence[str], note: str = "") -> None:
    """Carry out `accept` or one of `ACTIONS`, without waiting for it."""
    writer.submit(partial(_carry_out, action=action, sensors=sensors, note=note))


def _carry_out(store: Store, action: str, sensors: Sequence[str], note: str) -> None:
    try:
        remark = teaching.Remark(note, WHO)
        if action == "accept":
            child = Child(partial(acceptance.accept, store.folder, sensors, remark=remark))
            child.future.add_done_callback(partial(_accepted, store.folder, sensors))
        else:
            ACTIONS[action](store, sensors, remark)
    except VibmonError as error:
        _refuse(store, action, sensors, error)


def _accepted(folder: Path, sensors: Sequence[str], future: Future[str]) -> None:
    if error := future.exception():
        with open_store(folder) as store:
            _refuse(store, "accept", sensors, error)


def _refuse(store: Store, action: str, sensors: Sequence[str], error: BaseException) -> None:
    reason = f"The {action} command was refused. {error}"
    log.warning("%r: %s", sensors[0], reason)
    with store.transaction():
        teaching.tell(store, sensors[0], EventKind.MODEL, reason)
