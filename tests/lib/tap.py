# SPDX-License-Identifier: GPL-2.0
"""TAP for tests in Python. It keeps the verdicts, and has tap.sh write them."""
import subprocess
import sys
import traceback
import unittest
from pathlib import Path

WRITER = Path(__file__).resolve().with_name("tap.sh")
verdicts = []


def write(*command, text=""):
    sys.stdout.flush()
    subprocess.run(["/bin/bash", "-c", f'. "$0"; tap_count={len(verdicts)}; "$@"', WRITER,
                    *command], input=text.encode(errors="replace"), check=True)


def result(verdict, name, reason=""):
    write("result", verdict, name, reason)
    verdicts.append(verdict)


def note(text):
    write("note", text=f"{text}\n")


def check(passed, name, detail=""):
    """One test. The detail is shown if it failed."""
    if not passed and detail:
        note(str(detail)[:3000])
    result("pass" if passed else "fail", name)


def attempt(name, function, *arguments):
    """One test, which fails if the function raises an exception."""
    try:
        function(*arguments)
    except unittest.SkipTest as reason:
        result("skip", name, str(reason))
    except Exception:
        check(False, name, traceback.format_exc())
    else:
        check(True, name)


def finish():
    write("finish")
    sys.exit("fail" in verdicts)


def run_unittests():
    """Run the unittest cases of the main module, and finish."""
    tests = [test for suite in unittest.defaultTestLoader.loadTestsFromModule(
        sys.modules["__main__"]) for test in suite]
    outcome = unittest.TestResult()
    unittest.TestSuite(tests).run(outcome)
    traces = {test.id(): "" for test in tests}
    for test, trace in outcome.errors + outcome.failures:
        name = getattr(test, "test_case", test).id()
        if name in traces:
            traces[name] += f"{test}\n{trace}"
        else:
            note(f"{test}\n{trace}")
    skipped = {test.id(): reason for test, reason in outcome.skipped}
    for test in tests:
        if traces[test.id()]:
            note(traces[test.id()])
        bad = traces[test.id()] or outcome.testsRun < len(tests)
        result("fail" if bad else "skip" if test.id() in skipped else "pass",
               test.id().removeprefix("__main__."), skipped.get(test.id(), ""))
    finish()
