"""Code as the tokens that survive renaming and reformatting."""

import keyword
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pygments.lexers.python import PythonLexer
from pygments.lexers.r import SLexer
from pygments.token import Comment, Keyword, Name, Number, String, is_token_subtype

from benchmark.integrity.sources import Block, Source

NAME, LITERAL, NEWLINE = "<name>", "<literal>", "\n"
OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")
_ENDS_A_VALUE = (NAME, LITERAL, *CLOSING)
_CONSTANTS = {"python": ("True", "False", "None"), "r": ("T", "F")}
_MAGIC_MARKS = ("!", "%", "?")
# Calls that can be added and dropped at will, or that only import.
_INERT_CALLS = {
    "python": {"print", "display", "get_ipython"},
    "r": {"print", "cat", "message", "library", "require", "suppressPackageStartupMessages"},
}


class Token(NamedTuple):
    symbol: str
    line: int  # an index into `Source.lines()`
    name: str = ""  # of a variable; only whether it recurs is used


def tokenise(source: Source) -> list[Token]:
    tokens: list[Token] = []
    first_line = 0
    for block in source.blocks:
        for statement in _split_statements(_lex(block, first_line), block.language):
            tokens += _normalise(_strip_inert(statement, block.language))
        first_line += block.text.count("\n") + 1
    return tokens


def _lex(block: Block, line: int) -> Iterator[Token]:
    is_python = block.language == "python"
    lexer = PythonLexer() if is_python else SLexer()
    fields = 0  # open braces of an f-string, whose insides Pygments lexes as code
    for _, kind, text in lexer.get_tokens_unprocessed(block.text + "\n"):
        word = text.strip()
        if is_token_subtype(kind, String):
            if kind is String.Interpol and text == "{":
                fields += 1
            elif kind is String.Interpol and fields and text[-1] == "}" and text[0] != "{":
                fields -= 1
            yield Token(LITERAL, line)
        elif not word:
            if "\n" in text:
                fields = 0
                yield Token(NEWLINE, line)
        elif fields or is_token_subtype(kind, Comment) or word == "\\":
            pass
        elif (
            is_token_subtype(kind, Number)
            or kind is Keyword.Constant
            or word in _CONSTANTS[block.language]
        ):
            yield Token(LITERAL, line)
        elif is_python:
            yield from _python_tokens(word, line)
        elif is_token_subtype(kind, Name):
            yield Token(NAME, line, word)
        else:
            marks = word if word in ("[[", "]]") else ["=" if word == "<-" else word]
            yield from (Token(mark, line) for mark in marks)
        line += text.count("\n")


def _python_tokens(text: str, line: int) -> Iterator[Token]:
    """Classify words by spelling. Pygments sets builtins apart, but variables reuse their names."""
    for word in text.replace("@", "@ ").split():
        is_name = word.isidentifier() and not keyword.iskeyword(word)
        yield Token(NAME, line, word) if is_name else Token(word, line)


def _split_statements(tokens: Iterable[Token], language: str) -> Iterator[list[Token]]:
    # R's braces hold statements. A shell line's brackets need not pair.
    opening, closing = (OPENING, CLOSING) if language == "python" else (OPENING[:2], CLOSING[:2])
    statement: list[Token] = []
    depth = 0
    for token in tokens:
        is_magic = language == "python" and bool(statement) and statement[0].symbol in _MAGIC_MARKS
        if token.symbol == NEWLINE or (token.symbol == ";" and not is_magic):
            if is_magic or not depth:
                yield statement
                statement, depth = [], 0
        else:
            depth = max(0, depth + (token.symbol in opening) - (token.symbol in closing))
            statement.append(token)
    yield statement


def _strip_inert(statement: list[Token], language: str) -> list[Token]:
    """Drop a statement that is an import, a docstring, a magic, a shell line or a printout."""
    if [token.name or token.symbol for token in statement[:2]] == ["%", "time"]:
        statement = statement[2:]
    if all(token.symbol == LITERAL for token in statement):
        return []
    first = statement[0]
    if language == "python" and first.symbol in ("import", "from", "pass", *_MAGIC_MARKS):
        return []
    is_call = len(statement) > 1 and statement[1].symbol == "("
    return [] if is_call and first.name in _INERT_CALLS[language] else statement


def _normalise(statement: list[Token]) -> list[Token]:
    """Drop what formatters add: trailing commas, and brackets that only group."""
    kept: list[Token] = []
    is_kept: list[bool] = []  # for each open bracket
    previous = ""
    for token in statement:
        symbol, follows_value = token.symbol, previous in _ENDS_A_VALUE
        if symbol in OPENING:
            is_kept.append(symbol != "(" or follows_value)
            if is_kept[-1]:
                kept.append(token)
        elif symbol in CLOSING:
            if previous == "," and kept and kept[-1].symbol == ",":
                kept.pop()
            if not is_kept or is_kept.pop():
                kept.append(token)
        elif symbol == LITERAL:
            _add_literal(kept, token)
        elif symbol == NAME and previous in (".", "$"):
            kept.append(token._replace(name=""))  # an attribute is no variable
        else:
            if symbol == "=" and is_kept and kept:
                kept[-1] = kept[-1]._replace(name="")  # nor is an argument's keyword
            if symbol != "-" or follows_value:  # a sign belongs to its number
                kept.append(token)
        previous = symbol
    return kept


def _add_literal(kept: list[Token], literal: Token) -> None:
    """Count a string in pieces, or a row of literals, as one: a table of numbers is no method."""
    last = [token.symbol for token in kept[-2:]]
    if last == [LITERAL, ","]:
        kept.pop()
    elif last[-1:] != [LITERAL]:
        kept.append(literal)
