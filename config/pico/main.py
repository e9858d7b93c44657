"""MicroPython for a Raspberry Pi Pico or an ESP32: an ADXL345 or an MPU-6050, sent as vibmon's `frames`.

It finds the chip by itself, and sends three axes at ±16 g over USB or Wi-Fi. docs/sensors.md has the wiring.
It is tested against models of the chips' registers, and has not run on hardware.
"""

import struct
import sys
import time
from binascii import crc32

import micropython
from machine import I2C, SPI, Pin

WIFI_NAME, WIFI_PASSWORD = "", ""  # leave them empty to send over USB
HOST_NAME, TCP_PORT = "vibmon-sensor", 7000

if sys.platform == "esp32":
    SPI_BUS, SCK, MOSI, MISO, CS, SDA, SCL = 2, 18, 23, 19, 5, 21, 22
    ADXL345_HZ = 1600  # its USB is a serial line at 115,200 baud, which carries no more
else:
    SPI_BUS, SCK, MOSI, MISO, CS, SDA, SCL = 0, 18, 19, 16, 17, 4, 5
    ADXL345_HZ = 3200

FRAME_SAMPLES = 32
HEADER_BYTES, SAMPLE_BYTES, CRC_BYTES = 7, 6, 4
STALLED_US = 100_000  # a chip that gives nothing for this long has lost power, and with it its settings
QUEUED_BYTES = 26 * ADXL345_HZ // 2  # two seconds of frames, for when Wi-Fi pauses
REJOIN_MS = 15_000

# Buffers are made once: a FIFO may hold only 10 ms, and collecting garbage takes a good part of that.
frame = bytearray(HEADER_BYTES + FRAME_SAMPLES * SAMPLE_BYTES + CRC_BYTES)
checked = memoryview(frame)[2:-CRC_BYTES]
slots = [memoryview(frame)[at : at + SAMPLE_BYTES] for at in range(HEADER_BYTES, len(frame) - CRC_BYTES, SAMPLE_BYTES)]
command, answer, pair = bytearray(1), bytearray(1), bytearray(2)


class ADXL345:
    """On SPI: I2C is too slow for it."""

    DEVID, BW_RATE, POWER_CTL, DATA_FORMAT, DATAX0, FIFO_CTL, FIFO_STATUS = 0x00, 0x2C, 0x2D, 0x31, 0x32, 0x38, 0x39
    ID, FULL_RESOLUTION_16_G, BYPASS, STREAM, MEASURE, READ_MULTIPLE = 0xE5, 0x0B, 0x00, 0x80, 0x08, 0xC0
    FIFO_SIZE = 32  # one more sample waits in the output registers
    rate_hz, counts_per_g, overran = ADXL345_HZ, 256, False

    def __init__(self) -> None:
        self.spi = SPI(SPI_BUS, baudrate=4_000_000, polarity=1, phase=1, sck=Pin(SCK), mosi=Pin(MOSI), miso=Pin(MISO))
        self.select = Pin(CS, Pin.OUT, value=1)

    def start(self) -> bool:
        if self.read(self.DEVID, answer)[0] != self.ID:
            return False
        self.write(self.POWER_CTL, 0)
        self.write(self.DATA_FORMAT, self.FULL_RESOLUTION_16_G)
        self.write(self.BW_RATE, {3200: 0x0F, 1600: 0x0E, 800: 0x0D}[self.rate_hz])
        self.write(self.FIFO_CTL, self.BYPASS)  # empties the FIFO
        self.write(self.FIFO_CTL, self.STREAM)
        self.write(self.POWER_CTL, self.MEASURE)
        return True

    def waiting(self) -> int:
        waiting = self.read(self.FIFO_STATUS, answer)[0] & 0x3F
        if waiting > self.FIFO_SIZE + 1:
            raise OSError("the ADXL345 makes no sense")
        self.overran = waiting >= self.FIFO_SIZE
        return waiting

    def take(self, slot: memoryview) -> None:
        self.read(self.DATAX0, slot)
        time.sleep_us(5)  # the FIFO needs this long to move the next sample up

    def read(self, register: int, buffer: "bytearray | memoryview") -> "bytearray | memoryview":
        command[0] = self.READ_MULTIPLE | register
        self.select(0)
        self.spi.write(command)
        self.spi.readinto(buffer)
        self.select(1)
        return buffer

    def write(self, register: int, value: int) -> None:
        self.select(0)
        self.spi.write(bytes((register, value)))
        self.select(1)


class MPU6050:
    """On I2C. Its accelerometer gives no more than 1,000 samples a second."""

    SMPLRT_DIV, CONFIG, ACCEL_CONFIG, FIFO_EN, INT_ENABLE, INT_STATUS = 0x19, 0x1A, 0x1C, 0x23, 0x38, 0x3A
    USER_CTRL, PWR_MGMT_1, FIFO_COUNT, FIFO_R_W, WHO_AM_I = 0x6A, 0x6B, 0x72, 0x74, 0x75
    ID, DEVICE_RESET, GYRO_CLOCK, RANGE_16_G, ACCEL_TO_FIFO = 0x68, 0x80, 0x01, 0x18, 0x08
    FIFO_RESET, FIFO_ON, OVERFLOW = 0x04, 0x40, 0x10
    rate_hz, counts_per_g, overran = 1000, 2048, False

    def __init__(self) -> None:
        self.i2c = I2C(0, sda=Pin(SDA), scl=Pin(SCL), freq=400_000)

    def start(self) -> bool:
        self.address = 0x68 if 0x68 in self.i2c.scan() else 0x69  # as its AD0 pin is wired
        if self.read(self.WHO_AM_I, answer)[0] != self.ID:
            return False
        self.write(self.PWR_MGMT_1, self.DEVICE_RESET)
        time.sleep_ms(100)
        self.write(self.PWR_MGMT_1, self.GYRO_CLOCK)  # wakes it, on a steadier clock than its own
        time.sleep_ms(100)
        self.write(self.CONFIG, 0)  # the widest filter, 260 Hz, with which the divider counts from 8 kHz
        self.write(self.SMPLRT_DIV, 7)
        self.write(self.ACCEL_CONFIG, self.RANGE_16_G)
        self.write(self.INT_ENABLE, self.OVERFLOW)
        self.write(self.FIFO_EN, self.ACCEL_TO_FIFO)
        self.empty_fifo()
        return True

    def waiting(self) -> int:
        self.read(self.FIFO_COUNT, pair)
        self.overran = bool(self.read(self.INT_STATUS, answer)[0] & self.OVERFLOW)
        if self.overran:  # it overwrites byte by byte, so what is left begins in mid-sample
            self.empty_fifo()
            return 0
        return (pair[0] << 8 | pair[1]) // SAMPLE_BYTES

    def take(self, slot: memoryview) -> None:
        self.read(self.FIFO_R_W, slot)
        for at in (0, 2, 4):  # it sends the high byte first
            slot[at], slot[at + 1] = slot[at + 1], slot[at]

    def empty_fifo(self) -> None:
        self.write(self.USER_CTRL, 0)  # it resets only while it is off
        self.write(self.USER_CTRL, self.FIFO_RESET)
        self.read(self.INT_STATUS, answer)  # clears the overflow
        self.write(self.USER_CTRL, self.FIFO_ON)

    def read(self, register: int, buffer: "bytearray | memoryview") -> "bytearray | memoryview":
        self.i2c.readfrom_mem_into(self.address, register, buffer)
        return buffer

    def write(self, register: int, value: int) -> None:
        self.i2c.writeto_mem(self.address, register, bytes((value,)))


class WiFi:
    """A TCP server that never waits. The newest client displaces the last, which may have died without a word."""

    def __init__(self) -> None:
        import select
        import socket

        import network

        network.hostname(HOST_NAME)
        self.wlan = network.WLAN(network.STA_IF)
        self.wlan.active(True)
        self.wlan.config(pm=self.wlan.PM_NONE)  # saving power holds packets back
        self.joined, self.tried_ms = False, time.ticks_add(time.ticks_ms(), -REJOIN_MS)
        self.listener = socket.socket()
        self.listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.listener.bind(socket.getaddrinfo("0.0.0.0", TCP_PORT)[0][-1])
        self.listener.listen(1)
        self.listener.setblocking(False)
        self.callers = select.poll()
        self.callers.register(self.listener, select.POLLIN)
        self.client = None
        self.queue, self.first, self.queued = bytearray(QUEUED_BYTES), 0, 0

    def write(self, data: "bytes | bytearray") -> None:
        """What does not fit is dropped whole, and the host counts it by the frame numbers."""
        try:
            self.stay_joined()
            for _ in self.callers.ipoll(0):
                self.hang_up()
                self.client = self.listener.accept()[0]
                self.client.setblocking(False)
            if self.client:
                self.enqueue(data)
                sent = self.client.write(self.queue, self.first, min(self.queued, QUEUED_BYTES - self.first)) or 0
                self.first, self.queued = (self.first + sent) % QUEUED_BYTES, self.queued - sent
        except OSError:
            self.hang_up()

    def enqueue(self, data: "bytes | bytearray") -> None:
        if self.queued + len(data) > QUEUED_BYTES:
            return
        at = (self.first + self.queued) % QUEUED_BYTES
        if (room := QUEUED_BYTES - at) < len(data):
            self.queue[at:], self.queue[: len(data) - room] = data[:room], data[room:]
        else:
            self.queue[at : at + len(data)] = data
        self.queued += len(data)

    def stay_joined(self) -> None:
        joined, self.joined = self.joined, self.wlan.isconnected()
        if self.joined:
            self.tried_ms = time.ticks_ms()
            if not joined:
                print(f"vibmon init --port socket://{self.wlan.ifconfig()[0]}:{TCP_PORT}")
        elif time.ticks_diff(time.ticks_ms(), self.tried_ms) >= REJOIN_MS:
            self.tried_ms = time.ticks_ms()
            print("Joining", WIFI_NAME)
            self.wlan.disconnect()
            self.wlan.connect(WIFI_NAME, WIFI_PASSWORD)

    def hang_up(self) -> None:
        if self.client:
            self.client.close()
        self.client, self.first, self.queued = None, 0, 0


def stream(chip: "ADXL345 | MPU6050", send: "Callable") -> None:  # noqa: F821
    """Send frames until the chip stops, and about once a second its scale, as a frame without samples."""
    scale = struct.pack("<HHB", chip.counts_per_g, 0, 0)
    scale = b"\xa5\x5a" + scale + struct.pack("<I", crc32(scale))
    counter = filled = left = sent = 0
    looked_us = time.ticks_us()
    while True:
        waiting, now_us = chip.waiting(), time.ticks_us()
        away_us = time.ticks_diff(now_us, looked_us)
        if chip.overran:
            # Skip as many frame numbers as were missed, so that the host counts them.
            missed = filled + left + away_us // 1000 * chip.rate_hz // 1000 - waiting
            counter, filled = (counter + max(1, (missed + FRAME_SAMPLES // 2) // FRAME_SAMPLES)) & 0xFFFF, 0
        elif not waiting:
            if away_us > STALLED_US:
                return
            continue
        # Sending may take long, so nothing is taken after it without another look for an overrun.
        taken = min(waiting, FRAME_SAMPLES - filled)
        for slot in range(filled, filled + taken):
            chip.take(slots[slot])
        filled, left, looked_us = filled + taken, waiting - taken, now_us
        if filled == FRAME_SAMPLES:
            if sent % (chip.rate_hz // FRAME_SAMPLES) == 0:
                send(scale)
            struct.pack_into("<BBHHB", frame, 0, 0xA5, 0x5A, counter, FRAME_SAMPLES, 3)
            struct.pack_into("<I", frame, len(frame) - CRC_BYTES, crc32(checked))
            send(frame)
            counter, filled, sent = (counter + 1) & 0xFFFF, 0, (sent + 1) & 0xFFFF


def main() -> None:
    time.sleep_ms(2000)
    if WIFI_NAME:
        send = WiFi().write
    else:
        send = sys.stdout.buffer.write
        micropython.kbd_intr(-1)  # a host echoes bytes while it opens a port, and one of them may be Ctrl-C
    chips = ADXL345(), MPU6050()
    while True:
        found = False
        for chip in chips:
            try:
                if chip.start():
                    found = True
                    stream(chip, send)
            except OSError:  # it is not there, or no longer
                continue
        if not found:
            send(b"No ADXL345 or MPU6050 answers: check the wiring\n")
            time.sleep_ms(500)


main()
