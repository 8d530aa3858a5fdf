"""Look for slow regular expressions: repeat a piece of each sample, and see whether the time grows faster than that."""

import math
import random
import signal
import sys
import time

from tests.fuzz.targets import targets

SMALL, LARGE = 20_000, 160_000
WORST_GROWTH = 3 * LARGE / SMALL
PIECES = [
    b" ",
    b"\n",
    b"0",
    b"a",
    b".",
    b":",
    b"-",
    b"=",
    b"[",
    b"(",
    b"<",
    b"|",
    b",",
    b"\t",
    b"0.",
    b"a ",
    b" \n",
    b'"',
]


def seconds(run, data, give_up_s):
    started = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, give_up_s)
    try:
        run(data)
    except KeyboardInterrupt:
        return math.inf
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - started


def main(rounds):
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    chance, slow = random.Random(1), 0
    for number in range(rounds):
        name = "saved" if number % 2 else chance.choice(list(targets()))
        run, samples = targets()[name]
        sample = chance.choice(samples)[:6000]
        at = chance.randrange(len(sample) + 1)
        piece = chance.choice([chance.choice(PIECES), sample[max(0, at - chance.randint(1, 40)) : at] or b"x"])
        inputs = [sample[:at] + piece * (size // len(piece)) + sample[at:] for size in (SMALL, LARGE)]
        small = seconds(run, inputs[0], 2)
        # Anything quadratic shows at the small size already.
        large = seconds(run, inputs[1], max(1, WORST_GROWTH * min(small, 1))) if small > 0.03 else 0
        if math.inf in (small, large):
            slow += 1
            print(
                f"{name}: {piece!r} after {sample[max(0, at - 40) : at]!r}: {small:.2f} s, then {large:.2f} s",
                flush=True,
            )
    print(f"{rounds} inputs, {slow} slow")
    return bool(slow)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 4000))
