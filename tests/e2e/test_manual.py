"""What the manual says of its own pages and of the source tree is true."""

import re

import pytest

from harness import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
ARCHITECTURE = (ROOT / "docs" / "architecture.md").read_text()


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


def links(page):
    return [(page.parent / path if path else page, anchor)
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))]


def test_every_link_leads_somewhere():
    assert not [f"{page.name}: {target.name}#{anchor}"
                for page in PAGES for target, anchor in links(page)
                if not target.exists() or anchor and anchor not in anchors(target)]


def test_the_readme_lists_every_page():
    listed = {target.resolve() for target, _ in links(ROOT / "README.md")}
    assert not set(PAGES) - listed - {ROOT / "README.md"}


def test_every_named_source_file_exists():
    assert not [f"{page.name}: {path}" for page in PAGES
                for path in re.findall(r"`((?:bpf|include|user|tests|scripts)/[\w./-]*)`",
                                       prose(page))
                if "NAME" not in path and not (ROOT / path).exists()]


@pytest.mark.parametrize("folder", sorted(path.name for path in ROOT.glob("user/*/")
                                          if path.is_dir() and path.name != "cli"))
def test_a_folder_includes_only_what_the_architecture_allows(folder):
    (cell,) = re.findall(rf"^\| `{folder}/` \|.*\|(.*)\|$", ARCHITECTURE.partition("Within")[0],
                         re.MULTILINE)
    allowed = {folder, *re.findall(r"`(\w+)`", cell)}
    if folder != "base":
        allowed |= {"base", "machine"}
    assert not [f"{path.relative_to(ROOT)} includes {included}/"
                for path in (ROOT / "user" / folder).rglob("*.[ch]") if "host" not in path.parts
                for included in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
                if included not in allowed]
