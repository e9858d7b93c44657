"""Runs the sensor's program under MicroPython's Unix port, on a model of a board and a chip.

    micropython board.py PROGRAM COUNTS_FILE rp2|esp32 ADXL345|MPU6050|none [paced] [stall] [brownout] [tcp PORT]

Time is simulated, so a busy host loses nothing. With `tcp`, the program uses Wi-Fi, and listens on loopback.
"""

import errno
import socket
import sys
import time as real_time

import chips

PROGRAM, COUNTS_FILE, PLATFORM, CHIP, *TROUBLES = sys.argv[1:]
ESP32 = PLATFORM == "esp32"
CALL_US = 60 if ESP32 else 15  # allowed for each call into a driver
UART_BYTE_US, UART_FIFO_BYTES = 87, 128  # the ESP32's console, at 115,200 baud


class Clock:
    """Stands in for `time`."""

    def __init__(self):
        self.us = 0
        self.began_ms = real_time.ticks_ms()

    def sleep_us(self, us):
        self.us += us

    def sleep_ms(self, ms):
        self.us += 1000 * ms
        if CHIP == "none" and self.us > 3_000_000:
            sys.exit()

    def ticks_us(self):
        if "paced" in TROUBLES:
            ahead_ms = self.us // 1000 - real_time.ticks_diff(real_time.ticks_ms(), self.began_ms)
            if ahead_ms > 10:
                real_time.sleep_ms(ahead_ms)
        return (self.us - 2_300_000) % (1 << 30)  # it wraps, as on the board, and does so early in the run

    def ticks_ms(self):
        return self.us // 1000

    def ticks_add(self, ticks, delta):
        return (ticks + delta) % (1 << 30)

    def ticks_diff(self, later, earlier):
        return (later - earlier + (1 << 29)) % (1 << 30) - (1 << 29)


class System:
    """Stands in for `sys`, and for its `stdout.buffer`."""

    platform, drained_us = PLATFORM, 0

    def __init__(self):
        self.stdout = self.buffer = self

    def write(self, data):
        if ESP32:  # writing waits until the rest fits in the UART
            self.drained_us = max(self.drained_us, clock.us) + UART_BYTE_US * len(data)
            clock.us = max(clock.us, self.drained_us - UART_BYTE_US * UART_FIFO_BYTES)
        sys.stdout.buffer.write(data)


class Pin:
    OUT = 1

    def __init__(self, number, mode=None, value=None):
        self.number = number

    def __call__(self, value):
        assert self.number == (5 if ESP32 else 17)
        if CHIP == "ADXL345":
            chip.select(not value)


class SPI:
    def __init__(self, bus, baudrate, polarity, phase, sck, mosi, miso):
        assert (polarity, phase) == (1, 1), "the chip speaks SPI mode 3"
        assert 2_000_000 <= baudrate <= 5_000_000, "3,200 Hz needs a clock of 2 to 5 MHz"
        assert (bus, sck.number, mosi.number, miso.number) == ((2, 18, 23, 19) if ESP32 else (0, 18, 19, 16))
        self.byte_us = 8_000_000 // baudrate

    def write(self, data):
        self.readinto(bytearray(data), True)

    def readinto(self, buffer, sending=False):
        clock.us += CALL_US + self.byte_us * len(buffer)
        for index in range(len(buffer)):
            buffer[index] = chip.exchange(buffer[index] * sending) if CHIP == "ADXL345" else 0xFF


class I2C:
    def __init__(self, bus, sda, scl, freq):
        assert freq <= 400_000, "the chip's fastest"
        assert (bus, sda.number, scl.number) == ((0, 21, 22) if ESP32 else (0, 4, 5))
        self.byte_us = 9_000_000 // freq

    def scan(self):
        return [0x69 if ESP32 else 0x68] if CHIP == "MPU6050" else []  # each way of wiring AD0 is tried

    def readfrom_mem_into(self, address, register, buffer):
        self.address(address, 3 + len(buffer))
        buffer[:] = chip.read(register, len(buffer))

    def writeto_mem(self, address, register, data):
        self.address(address, 2 + len(data))
        chip.write(register, data[0])

    def address(self, address, size):
        clock.us += CALL_US + self.byte_us * size
        if address not in self.scan():
            raise OSError(errno.ENODEV)


class WLAN:
    """It joins half a second after it is asked to."""

    PM_NONE, joins_us = 0, None

    def __init__(self, interface):
        self.on = False

    def active(self, on):
        self.on = on

    def config(self, pm):
        assert self.on

    def connect(self, name, password):
        assert self.on and (name, password) == ("workshop", "secret")
        self.joins_us = clock.us + 500_000

    def disconnect(self):
        self.joins_us = None

    def isconnected(self):
        return self.joins_us is not None and clock.us >= self.joins_us

    def ifconfig(self):
        return ["127.0.0.1"]


class Network:
    STA_IF, WLAN = 0, WLAN

    def hostname(self, name):
        assert 0 < len(name) <= 32


class Sockets:
    """Stands in for `socket`: real ones, on loopback, with as little room for unsent bytes as a board has."""

    SOL_SOCKET, SO_REUSEADDR, SO_SNDBUF = socket.SOL_SOCKET, socket.SO_REUSEADDR, 7

    def socket(self):
        made = socket.socket()
        made.setsockopt(self.SOL_SOCKET, self.SO_SNDBUF, 2048)
        return made

    def getaddrinfo(self, _host, _port):
        return socket.getaddrinfo("127.0.0.1", int(TROUBLES[-1]))


clock = Clock()
chip = CHIP != "none" and getattr(chips, CHIP)(clock, open(COUNTS_FILE, "rb"), TROUBLES)  # noqa: PTH123, SIM115
sys.modules.update(machine=__import__("__main__"), time=clock, network=Network(), socket=Sockets(), sys=System())
with open(PROGRAM) as program:  # noqa: PTH123
    source = program.read()
exec(source.replace('= "", ""', '= "workshop", "secret"') if "tcp" in TROUBLES else source, {"__name__": "__main__"})
