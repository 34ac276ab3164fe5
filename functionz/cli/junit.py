"""Writes the report of `functionz test` as JUnit XML, which CI systems show as tests."""

from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from functionz.errors import InvalidInput
from functionz.values.display import printable
from functionz.values.json_form import Document

_ELEMENT_OF_VERDICT = {"failed": "failure", "skipped": "skipped"}


def write_junit(report: Document, file: Path) -> None:
    """Write a suite for each function, with a case for each of its examples. The file's folder is made."""
    runs_by_subject = defaultdict(list)
    for run in report["items"]:
        runs_by_subject[_xml_text(run["subject"])].append(run)

    root = ElementTree.Element("testsuites", _totals("functionz", report["items"]))
    for subject, runs in runs_by_subject.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(subject, runs))
        for run in runs:
            name = _xml_text(run["call"]) or subject
            case = ElementTree.SubElement(
                suite, "testcase", classname=subject, name=name, time=str(run["seconds"])
            )
            if run["verdict"] != "passed":
                message = _xml_text(run["message"])
                ElementTree.SubElement(
                    case, _ELEMENT_OF_VERDICT[run["verdict"]], message=message
                ).text = message

    ElementTree.indent(root)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise InvalidInput(f"{file} cannot be written: {error.strerror}.") from None


def _totals(name: str, runs: list[Document]) -> dict[str, str]:
    verdicts = [run["verdict"] for run in runs]
    seconds = sum(run["seconds"] for run in runs)
    return {
        "name": name,
        "tests": str(len(runs)),
        "failures": str(verdicts.count("failed")),
        "errors": "0",
        "skipped": str(verdicts.count("skipped")),
        "time": f"{seconds:.3f}",
    }


def _xml_text(text: str) -> str:
    """Escape the characters that XML cannot hold in any form."""
    return printable(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
