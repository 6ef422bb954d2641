"""Writing seccomp filters, in classic BPF."""

import struct

# The instruction sets, as a filter is told them.
X86_64, I386, ARM64, ARM = 0xC000003E, 0x40000003, 0xC00000B7, 0x40000028
X32_BIT = 0x40000000  # in a call's number
IO_URING_SETUP = 425  # on all of them. A ring does its work without calls that a filter sees

Step = tuple[int, int, int, int]  # an operation, steps to skip if true and if false, an operand

_LOAD, _AND, _RETURN = 0x20, 0x54, 0x06
EQUAL, AT_LEAST, ANY_BIT = 0x15, 0x35, 0x45

LOAD_NUMBER: Step = (_LOAD, 0, 0, 0)
LOAD_MACHINE: Step = (_LOAD, 0, 0, 4)
ALLOW: Step = (_RETURN, 0, 0, 0x7FFF0000)
NOTIFY: Step = (_RETURN, 0, 0, 0x7FC00000)


def load_argument(index: int) -> Step:
    return (_LOAD, 0, 0, 16 + 8 * index)


def keep_bits(bits: int) -> Step:
    return (_AND, 0, 0, bits)


def fail(code: int) -> Step:
    return (_RETURN, 0, 0, 0x00050000 | code)


def when(value: int, *steps: Step, test: int = EQUAL) -> list[Step]:
    """The steps, which are skipped unless what was loaded last passes the test against `value`."""
    return [(test, 0, len(steps), value), *steps]


def assemble(*steps: Step) -> bytes:
    return b"".join(struct.pack("HBBI", *step) for step in steps)
