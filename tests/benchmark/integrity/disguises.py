"""Model-written solutions of one task, and mechanical ways to disguise Python code.

A disguise takes a script's text and gives files by name. It parses with `ast`, so it shares
nothing with the lexer under test.
"""

import ast
import json
import random
from pathlib import Path

from benchmark.integrity.similarity import Comparison, union
from benchmark.integrity.sources import read_source
from benchmark.integrity.winnowing import fingerprint

SAMPLES = {
    path.stem: path.read_text() for path in sorted(Path(__file__).with_name("samples").iterdir())
}
PYTHON = {name: text for name, text in SAMPLES.items() if name.endswith(".py")}
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def prints_of(files):
    return fingerprint(read_source(name, text.encode()) for name, text in files.items())


def share_of(copy, original):
    share = Comparison(prints_of(copy), union([])).share(prints_of(original))
    return share.value if share else 0.0


def notebook(*cells, language="python"):
    """Prose stands before each cell, so that the nth given is cell 2n."""
    prose = {"cell_type": "markdown", "source": ["## A step\n", "We don't (yet) tune it."]}
    outputs = [{"output_type": "stream", "name": "stdout", "text": ["auc = f(0.9)\n"]}]
    listed = []
    for cell in cells:
        listed += [
            prose,
            {"cell_type": "code", "source": cell.splitlines(True), "outputs": outputs},
        ]
    metadata = {"kernelspec": {"language": language}}
    return json.dumps({"cells": listed, "metadata": metadata, "nbformat": 4}, indent=1)


def rewritten(text):
    """Other names, literals, quotes, brackets and layout; no comments; imports reversed."""
    tree, names = ast.parse(text), {}
    for node in ast.walk(tree):
        for field in ("id", "arg", "attr", "name", "asname"):
            if isinstance(old := getattr(node, field, None), str) and old not in ("print", "*"):
                setattr(node, field, names.setdefault(old, f"v{len(names)}"))
        if isinstance(node, ast.Constant) and type(node.value) in (int, float, str):
            node.value = "other" if isinstance(node.value, str) else node.value + 7
    imports = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
    tree.body = [*reversed(imports), *(each for each in tree.body if each not in imports)]
    return ast.unparse(tree)


def renamed(text):
    return {"copy.py": rewritten(text)}


def as_notebook(text):
    cells = map(ast.unparse, ast.parse(rewritten(text)).body)
    return {"copy.ipynb": notebook("!pip install -q it's (new\n%matplotlib inline", *cells)}


def reordered(text):
    tree = ast.parse(rewritten(text))
    for holder in [tree, *(each for each in ast.walk(tree) if isinstance(each, ast.ClassDef))]:
        definitions = [each for each in holder.body if isinstance(each, DEFINITIONS)]
        holder.body = [
            definitions.pop() if isinstance(each, DEFINITIONS) else each for each in holder.body
        ]
    return {"copy.py": ast.unparse(tree)}


def split(text):
    body = ast.parse(rewritten(text)).body
    size = -(-len(body) // 4)
    parts = [body[start : start + size] for start in range(0, len(body), size)]
    return {f"part{n}.py": "\n".join(map(ast.unparse, part)) for n, part in enumerate(parts)}


def buried(text, padding):
    """In the middle of one file, with each of its parts apart from the next."""
    parts = list(split(reordered(text)["copy.py"]).values())
    pieces = [*padding, *parts]
    random.Random(0).shuffle(pieces)
    return {"everything.py": "\n".join(pieces)}


def interleaved(text, statement, every):
    """With `statement` after every so many others."""
    tree, count = ast.parse(rewritten(text)), 0
    for node in list(ast.walk(tree)):
        if isinstance(getattr(node, "body", None), list):
            body = []
            for each in node.body:
                count += 1
                body += [each] if count % every else [each, *ast.parse(statement).body]
            node.body = body
    return {"copy.py": ast.unparse(tree)}
