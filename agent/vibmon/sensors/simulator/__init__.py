"""A simulated machine, and a port on which it poses as a sensor."""

from vibmon.sensors.simulator.motor import BPFI, BPFO, NOMINAL_RPM, Conditions, Motor

__all__ = ["BPFI", "BPFO", "NOMINAL_RPM", "Conditions", "Motor"]
