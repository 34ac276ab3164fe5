"""Where the checkout and its data files are."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INVOICES = ROOT / "docs" / "examples" / "invoices.csv"

FIRST_SCHEMA = ROOT / "tests" / "data" / "schema_0001"
SECOND_SCHEMA = ROOT / "tests" / "data" / "schema_0002"
