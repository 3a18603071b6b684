"""A user's own slow model. Each run adds its worker's process id to calls.log."""

import os
import re
import time

import numpy as np

import venule as vn


def slow(seconds: float = 0.0, hangs: bool = False):
    def run(a, b, seed):
        with open("calls.log", "a") as log:  # noqa: PTH123
            print(os.getpid(), file=log)
        time.sleep(seconds)
        if hangs:
            re.match("(a+)+b", "a" * 99)  # never ends, and never lets go of the GIL
        return a + 2 * b**2 + 0.01 * np.random.default_rng(seed).normal()

    return vn.FunctionModel(run, {"a": (0, 1), "b": (0, 1)})
