"""Work for CPython: a service's diet of text, JSON, regular expressions and source code."""

import ast
import collections
import csv
import dataclasses
import difflib
import io
import itertools
import json
import pickle
import pprint
import re
import sys
import textwrap
import tokenize
import zlib
from pathlib import Path

SOURCE = Path(textwrap.__file__).read_text() + Path(pprint.__file__).read_text()


@dataclasses.dataclass(order=True)
class Word:
    count: int
    text: str
    lines: list[int]


def index_words() -> list[Word]:
    places = collections.defaultdict(list)
    for number, line in enumerate(SOURCE.splitlines()):
        for word in re.findall(r"[a-z_]{3,}", line.lower()):
            places[word].append(number)
    return sorted(Word(len(lines), text, lines) for text, lines in places.items())


def serialize(words: list[Word]) -> str:
    records = pickle.loads(pickle.dumps([dataclasses.asdict(word) for word in words]))
    table = io.StringIO()
    csv.writer(table).writerows(record.values() for record in records)
    return table.getvalue() + pprint.pformat(json.loads(json.dumps(records, indent=1)))


def rewrite_source() -> str:
    rewritten = ast.unparse(ast.parse(SOURCE))
    compile(rewritten, "source", "exec")
    tokens = tokenize.generate_tokens(io.StringIO(rewritten).readline)
    names = " ".join(f"{token.string}:{token.start[0]}" for token in tokens)
    changes = difflib.unified_diff(SOURCE.splitlines(), rewritten.splitlines())
    return textwrap.fill(names) + "\n".join(changes)


for _ in itertools.islice(itertools.count(), int(sys.argv[1]) or None):
    texts = [serialize(index_words()) + rewrite_source() for _ in range(4)]
    print(zlib.crc32("".join(texts).encode()), flush=True)
