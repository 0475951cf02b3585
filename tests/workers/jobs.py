"""Functions for a child to run."""

import os
import time


def count_to(total, *, progress):
    for done in range(total + 1):
        progress("Counting", done, total)
    return total


def report_and_sleep(*, progress):
    progress("Sleeping", os.getpid(), 0)
    time.sleep(15)
