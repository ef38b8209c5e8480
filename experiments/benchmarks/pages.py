"""Writing measured tables into a Markdown page, in place of the older ones."""

import re
from collections.abc import Mapping
from pathlib import Path

from tsjax._system.files import written_whole


def write_blocks(page: Path, blocks: Mapping[str, str]) -> None:
    """Puts each text between `<!-- NAME -->` and `<!-- /NAME -->`, which are added if absent."""
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    for name, content in blocks.items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        block = f"{start}\n{content.strip()}\n{end}"
        old = re.search(f"{start}.*?{end}", text, re.DOTALL)
        text = text.replace(old[0], block) if old else f"{text}\n{block}\n"
    with written_whole(page) as scratch:
        scratch.write_text(text, encoding="utf-8")
