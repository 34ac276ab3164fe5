"""Advice on packages that are not installed."""

import sys

from functionz.sandbox.packages import missing_modules_message


def test_the_command_for_a_missing_package_is_this_environments_and_guesses_nothing():
    assert missing_modules_message(["openpyxl", "yaml"]).endswith(
        f"{sys.executable} -m pip install openpyxl PyYAML"
    )
    assert missing_modules_message(["leftpad"]).endswith("pip install <the package that provides leftpad>")
