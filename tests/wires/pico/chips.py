"""Models of the two chips' registers. Breaking a rule of the chip fails an assertion.

Addresses, bits, byte orders and waits agree with Linux's drivers, adxl34x.c and inv_mpu6050/. The MPU-6050's sample
rate and FIFO reset follow its register map.
"""

import struct
import sys

TROUBLE_AT = 1000  # the sample at which a stall or a brown-out comes


class Chip:
    """It feels `signal`, a file of int16 x, y, z at 2,048 counts for each g."""

    def __init__(self, clock, signal, troubles):
        self.clock, self.signal, self.troubles = clock, signal, troubles
        self.taken = self.next_us = 0
        self.power_up()

    def measure(self):
        while (period_us := self.period_us()) and self.next_us <= self.clock.us:
            felt = self.signal.read(6)
            if not felt:
                sys.exit()
            self.store(struct.unpack("<3h", felt))
            self.taken += 1
            self.next_us += period_us
            if self.taken == TROUBLE_AT and "stall" in self.troubles:
                self.clock.us += self.STALL_US
            if self.taken == TROUBLE_AT and "brownout" in self.troubles:
                self.power_up()
        if not period_us:
            self.next_us = self.clock.us + self.TURN_ON_US


class ADXL345(Chip):
    STALL_US, TURN_ON_US = 50_000, 1400
    WRITABLE = set(range(0x1D, 0x2B)) | {0x2C, 0x2D, 0x2E, 0x2F, 0x31, 0x38}

    def power_up(self):
        self.registers = bytearray(64)
        self.registers[0x00], self.registers[0x2C] = 0xE5, 0x0A
        self.fifo, self.selected, self.popped_us = [], False, -100

    def period_us(self):
        return self.registers[0x2D] & 0x08 and 312.5 * 2 ** (0x0F - (self.registers[0x2C] & 0x0F))

    def store(self, felt):
        form, mode = self.registers[0x31], self.registers[0x38] >> 6
        assert not form & 0xC4, "self-test, 3-wire SPI or left-justified data"
        assert mode in (0, 2), "only the bypass and stream modes are modelled"
        limit, shift = (512 << (form & 3), 3) if form & 0x08 else (512, 3 + (form & 3))
        counts = [max(-limit, min(limit - 1, n >> shift)) for n in felt]
        if form & 0x08 and self.period_us() < 1000:
            counts = [n & ~1 for n in counts]  # the lowest bit is always 0 at 1,600 and 3,200 Hz
        self.fifo.append(struct.pack("<3h", *counts))
        self.fifo = self.fifo[-33:] if mode else self.fifo[-1:]

    def select(self, selected):
        if selected:
            assert self.clock.us - self.popped_us >= 5, "the FIFO was given under 5 us to pop"
            self.measure()
            self.address, self.data_read = None, False
        elif self.selected and self.data_read:
            self.fifo, self.popped_us = self.fifo[1:], self.clock.us
        self.selected = selected

    def exchange(self, byte):
        assert self.selected, "clocked without chip select"
        if self.address is None:
            self.reading, self.step, self.address = byte & 0x80, byte >> 6 & 1, byte & 0x3F
            return 0
        address, self.address = self.address, self.address + self.step
        if not self.reading:
            assert address in self.WRITABLE, "wrote to a register that is read-only or reserved"
            self.registers[address] = byte
            if address == 0x38 and not byte >> 6:
                self.fifo = []
            return 0
        if 0x32 <= address < 0x38:
            self.data_read = True
            return self.fifo[0][address - 0x32] if self.fifo else 0
        return len(self.fifo) if address == 0x39 else self.registers[address]


class MPU6050(Chip):
    STALL_US, TURN_ON_US = 400_000, 30_000
    WRITABLE = frozenset((0x19, 0x1A, 0x1B, 0x1C, 0x23, 0x37, 0x38, 0x6A, 0x6B, 0x6C))
    FIFO_BYTES = 1024
    ready_us = 0

    def power_up(self):
        self.registers = bytearray(128)
        self.registers[0x6B], self.registers[0x75] = 0x40, 0x68  # asleep
        self.fifo = b""

    def period_us(self):
        registers = self.registers
        if registers[0x6B] & 0x40 or not registers[0x6A] & 0x40 or not registers[0x23]:
            return self.taken and not registers[0x6B] & 0x40 and registers[0x19] and 1000  # the machine goes on
        period_us = (1000 if 0 < registers[0x1A] & 7 < 7 else 125) * (1 + registers[0x19])
        assert period_us >= 1000, "above 1 kHz, the accelerometer's samples repeat"
        return period_us

    def store(self, felt):
        if not self.registers[0x6A] & 0x40:
            return
        assert self.registers[0x23] == 0x08, "only the accelerometer's samples are modelled"
        gain = 8 >> (self.registers[0x1C] >> 3 & 3)
        self.fifo += struct.pack(">3h", *(max(-32768, min(32767, n * gain)) for n in felt))
        if len(self.fifo) > self.FIFO_BYTES:
            self.fifo = self.fifo[-self.FIFO_BYTES :]
            self.registers[0x3A] |= self.registers[0x38] & 0x10

    def write(self, register, value):
        assert register in self.WRITABLE, "wrote to a register that is read-only or reserved"
        assert self.clock.us >= self.ready_us, "it was given under 100 ms after a reset"
        self.measure()
        if register == 0x6B and value & 0x80:
            self.power_up()
            self.ready_us = self.clock.us + 100_000
        elif register == 0x6A and value & 0x04:
            assert not (value | self.registers[0x6A]) & 0x40, "the FIFO resets only while it is off"
            self.fifo = b""
        else:
            self.registers[register] = value

    def read(self, register, size):
        self.measure()
        if register == 0x74:
            data, self.fifo = self.fifo[:size], self.fifo[size:]
            return data + bytes(size - len(data))
        self.registers[0x72:0x74] = struct.pack(">H", len(self.fifo))
        data = self.registers[register : register + size]
        if register == 0x3A:
            self.registers[0x3A] = 0
        return data
