"""Shared by the tests of an installed prefix. Their arguments are SOURCE_DIR and BUILD_DIR."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path


def run_command(*command, **options):
    """Returns the command's stdout, or raises an error that contains all its output."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    if result.returncode != 0:
        raise AssertionError(f"{command} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


class InstalledPrefixTest(unittest.TestCase):
    """Installs the build into `prefix`, inside the temporary `directory`."""

    @classmethod
    def setUpClass(cls):
        cls.directory = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.prefix = cls.directory / "prefix"
        run_command("cmake", "--install", sys.argv[2], "--prefix", cls.prefix)


def run_tests():
    unittest.main(argv=sys.argv[:1], verbosity=2)
