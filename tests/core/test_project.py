import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]


def test_every_top_level_package_is_named_for_the_wheel():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    packages = [*ROOT.glob("*/openhail_*/__init__.py"), *ROOT.glob("openhail_*/__init__.py")]
    folders = {package.parent.relative_to(ROOT).as_posix() for package in packages}

    assert folders | {"configs", "data"} == set(setuptools["package-dir"].values())
    # A list here would turn off the search for subpackages.
    assert "packages" not in setuptools


def test_the_lock_pins_versions_and_names_no_index():
    for line in (ROOT / "requirements.lock").read_text().splitlines():
        assert re.fullmatch(r"[\w.-]+==[\w.]+", line)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_in_the_docs_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8"))

    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_index_lists_every_page():
    index = (ROOT / "docs" / "README.md").read_text()
    names = [page.relative_to(ROOT / "docs").as_posix() for page in MANUAL]

    assert [name for name in names if f"]({name})" not in index] == ["README.md"]


@pytest.mark.parametrize("name", ["README.md", "docs/reference/python.md", "docs/guides/setups.md"])
def test_the_python_examples_run(name):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / name).read_text(), re.DOTALL)
    names = {}
    # Those that need a running server are covered by the conformance suite.
    for block in (block for block in blocks if "RemoteOpenhailEnv" not in block):
        exec(block, names)

    assert names["env"].summary().requests_total > 0
