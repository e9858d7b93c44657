import os
import subprocess
import sys
import time
from functools import partial

import pytest

from broker import wait_for
from vibmon.errors import VibmonError
from vibmon.learning import learner
from vibmon.learning.child import NICENESS, Child
from vibmon.sensors.simulator import Conditions
from vibmon.store.span import parse_duration_s


def test_a_child_gives_way_and_passes_on_results_and_errors():
    assert Child(partial(os.nice, 0)).future.result() == min(os.nice(0) + NICENESS, 19)
    with pytest.raises(VibmonError, match="not a length of time"):
        Child(partial(parse_duration_s, "soon")).future.result()


def test_children_take_turns_and_can_be_stopped_running_or_waiting():
    first, second, third = Child(partial(time.sleep, 600)), Child(partial(time.sleep, 600)), Child(os.getppid)
    wait_for(lambda: first._process.pid)
    assert not second.future.running()
    second.stop()
    first.stop()
    assert third.future.result() == os.getpid()
    assert "status -9" in str(first.future.exception())
    assert "stopped" in str(second.future.exception())


def test_a_training_that_is_killed_is_reported_and_tried_again(rig, monkeypatch):
    monkeypatch.setattr(learner, "Child", Child)
    rig.start(provisional_h=0.01).feed(rig.motor.run(Conditions(), 40))
    rig.teacher.tick()
    process = rig.teacher._learner._child._process
    wait_for(lambda: process.pid)
    process.kill()
    rig.tick()
    assert "status -9" in rig.events("model")[-1].reason
    rig.run(48)
    assert rig.teacher.model.provisional


def test_teaching_loads_no_compiler_until_it_trains():
    code = "import sys, vibmon.learning.acceptance, vibmon.learning.child; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
