"""Leave out a file's host code, which NVRTC refuses. Every other line stays where it is.

What stays is the device code, and the types and constants that it names, directly or not.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from explorer.core.cuda_text import ATTRIBUTE, DIRECTIVE, PARENTHESES, WORD, bare, blank

_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)]*\))?((?:\\\r?\n|.)*)", re.MULTILINE)
# Misspelt ones count too, so that the compiler gets to see them.
_ON_DEVICE = re.compile(r"__(?!host|restrict|\w*inline|attribute|align|half|nv_|u?int)[a-z]+_*|\w+_DEVICE")
_SPECIFIER = re.compile(r"__[a-z_]+__|inline|static|\w+_DEVICE")
_DECLARES = re.compile(r"\b(?:__device__|__global__|struct|typedef|using|constexpr|enum|namespace)\b|^\s*}")
_HOST_NAMESPACE = re.compile(r"using\s+namespace\s+(?:std::|(?:at|c10|cv|py|pybind11|thrust|torch)\b)")
_HOST_VARIABLE = re.compile(r"\*|\b(?:string|vector|map|dim3)\b")
_WRAPPERS = ("template_declaration", "friend_declaration", "linkage_specification")
_DECLARATIONS = ("function_definition", "declaration", "field_declaration", "template_instantiation")


@dataclass(frozen=True)
class _Item:
    """One declaration. A "constexpr" function is for the host as written, and can serve the device too."""

    start: int
    end: int
    kind: Literal["device", "kernel", "constexpr", "host", "named", "unread"]
    names: frozenset[str]
    members: tuple["_Item", ...]


@lru_cache(maxsize=64)
def without_host_code(text: str, entry: str, roots: frozenset[str]) -> tuple[str, frozenset[str]]:
    """The text, and the names that were left out. `roots` are names that are needed from outside the text."""
    code, macros, items = _read(text)
    kinds = {each.kind for item in items for each in (item, *item.members)}
    if not kinds & {"host", "constexpr"} and not re.search(r"\busing\s+(?:namespace\s+)?std::", code):
        return text, frozenset()
    is_kernel = any(item.kind == "kernel" and entry in item.names for item in items)

    def words_of(item: _Item) -> set[str]:
        hosts = [(each.start, each.end) for each in item.members if each.kind == "host"]
        edges = [item.start, *(edge for span in hosts for edge in span), item.end]
        return {
            word for span in zip(edges[::2], edges[1::2], strict=True) for word in WORD.findall(code, *span)
        }

    between = zip(
        [0, *(item.end for item in items)], [*(item.start for item in items), len(code)], strict=True
    )
    outside = blank(DIRECTIVE, bare(text))
    used, new = (
        set[str](),
        {entry, *roots, *(word for span in between for word in WORD.findall(outside, *span))},
    )
    left, pastes = list(items), False
    while new:
        used |= new
        bodies = " ".join(macros.get(word, "") for word in new)
        new, pastes = set(WORD.findall(bodies)), pastes or "##" in bodies
        starts, unused = tuple(used) if pastes else (), []
        for item in left:
            is_named = any(name in used or name.startswith(starts) for name in item.names)
            is_meant = entry in item.names and not is_kernel  # the compiler will say why it is no kernel
            if item.kind == "device" or is_meant or (is_named and item.kind != "host"):
                new |= words_of(item) | set(
                    WORD.findall(outside, item.start, item.end) if not item.members else ()
                )
            else:
                unused.append(item)
        left, new = unused, new - used

    dropped, parts, done = set(left), [], 0
    for item in items:
        for each in (item,) if item in dropped else (item, *item.members):
            if each in dropped or (each is not item and each.kind == "host"):
                parts += [text[done : each.start], directives_of(text[each.start : each.end])]
                done = each.end
            elif each.kind == "constexpr":
                place = code.index("constexpr", each.start)
                parts += [text[done:place], "__host__ __device__ "]
                done = place
    return "".join([*parts, text[done:]]), frozenset(name for item in left for name in item.names)


def directives_of(text: str) -> str:
    """Conditions and macros reach beyond the function that they are written in."""
    kept = {
        found.start(): found[0]
        for found in DIRECTIVE.finditer(bare(text))
        if "pragma" not in found[0].lower()
    }
    parts, done = [], 0
    for start, directive in kept.items():
        end = start + len(directive.rstrip())
        parts += ["\n" * text.count("\n", done, start), text[start:end]]
        done = end
    return "".join([*parts, "\n" * text.count("\n", done)])


@lru_cache(maxsize=16)
def _read(text: str) -> tuple[str, dict[str, str], tuple[_Item, ...]]:
    """The parser has no preprocessor, so directives, attributes and macros that declare are hidden from it."""
    code = bare(text)
    macros: dict[str, str] = defaultdict(str)
    for name, _, body in _DEFINITION.findall(code):
        macros[name] += f" {body}"
    expanded = {name: _expanded(name, macros) for name in macros}
    plain = {name: WORD.findall(blank(ATTRIBUTE, body)) for name, body in expanded.items()}
    specifiers = {name for name in macros if all(map(_SPECIFIER.fullmatch, plain[name]))}
    declaring = {name for name, body in expanded.items() if _DECLARES.search(re.sub(r"(?s){.*}", "", body))}
    declaring -= {name for name in specifiers if "}" not in expanded[name]}
    for_host = {name for name, body in expanded.items() if re.search("[{;]", body)} - declaring
    code = blank(_calls_of(declaring), blank(DIRECTIVE, _with_balanced_branches(code)))

    def unless_specifier(word: re.Match[str]) -> str:
        return " " * len(word[0]) if word[0] in specifiers or _SPECIFIER.fullmatch(word[0]) else word[0]

    def as_host_variable(call: re.Match[str]) -> str:
        return f"T{'v;':>{len(call[0]) - 1}}" if len(call[0]) > 3 else call[0]

    hidden = WORD.sub(unless_specifier, _calls_of(for_host).sub(as_host_variable, blank(ATTRIBUTE, code)))
    tree = Parser(Language(tree_sitter_cuda.language())).parse(hidden.encode("ascii", "replace"))
    return code, dict(macros), tuple(_items(tree.root_node, code, expanded | dict.fromkeys(for_host, ""), 0))


def _calls_of(macros: set[str]) -> re.Pattern[str]:
    """Those that stand on lines of their own."""
    return re.compile(rf"^[ \t]*(?:{'|'.join(macros) or '(?!)'})(?:\s*{PARENTHESES})?[ \t;]*$", re.MULTILINE)


def _expanded(name: str, macros: dict[str, str]) -> str:
    """Its body and those of the macros that it names, in no order."""
    names = [name]
    for each in names:
        names += [
            word for word in dict.fromkeys(WORD.findall(macros[each])) if word in macros and word not in names
        ]
    return WORD.sub(
        lambda word: "" if word[0] in macros else word[0], " ".join(map(macros.__getitem__, names))
    )


def _with_balanced_branches(code: str) -> str:
    """Where both branches of an #if open the same brace, only the first is read."""
    starts: list[tuple[int, int | None]] = []
    for found in DIRECTIVE.finditer(code):
        word = found[0].strip("# \t")
        if word.startswith("if"):
            starts.append((found.end(), None))
        elif word.startswith("el") and starts and starts[-1][1] is None:
            starts[-1] = starts[-1][0], found.start()
        elif word.startswith("endif") and starts:
            first, second = starts.pop()
            if second and code.count("{", first, second) != code.count("}", first, second):
                code = code[:second] + re.sub(".", " ", code[second : found.start()]) + code[found.start() :]
    return code


def _items(parent: Node, code: str, macros: dict[str, str], done: int) -> Iterator[_Item]:
    for node in parent.children:
        start, done = node.end_byte - len(code[done : node.end_byte].lstrip()), node.end_byte
        inner = node
        while inner.type in _WRAPPERS and inner.named_children:
            inner = inner.named_children[-1]
        body = inner.child_by_field_name("body")
        if (
            scope := body
            if inner.type == "namespace_definition"
            else inner.type == "declaration_list" and inner
        ):
            yield from _items(scope, code, macros, scope.start_byte)
        elif node.is_named:
            yield _item(inner, code, macros, start, done)


def _item(node: Node, code: str, macros: dict[str, str], start: int, end: int) -> _Item:
    holder = node.child_by_field_name("type") or node  # of the members, if it declares a struct
    body = holder.child_by_field_name("body") or node.child_by_field_name("body")
    declared = list(node.children_by_field_name("declarator"))
    innermost = [_innermost(each) for each in declared]
    named = [*innermost, node.child_by_field_name("name"), holder.child_by_field_name("name")]
    members: tuple[_Item, ...] = ()
    if body and body.type == "enumerator_list":
        named += [each.child_by_field_name("name") for each in body.named_children]
    elif body and body.type == "field_declaration_list":
        found = _items(body, code, macros, body.start_byte)
        members = tuple(
            each for item in found for each in (item, *item.members) if each.kind in ("host", "constexpr")
        )
    is_function = node.type == "function_definition" or (
        node.type in _DECLARATIONS
        and any(each.parent and each.parent.type == "function_declarator" for each in innermost)
    )
    if node.type == "using_declaration":
        named = [node.named_children[-1]] if node.named_children else []
    elif node.type in _DECLARATIONS and not body:
        named = list(innermost)
    names = frozenset(
        words[-1]
        for each in named
        if each and (words := WORD.findall(code[each.start_byte : each.end_byte].partition("<")[0]))
    )
    head = code[start : body.start_byte if body else end]
    if node.type in _DECLARATIONS and not is_function:
        head = head.partition("=")[0] if not head.startswith("template") else head
    words = WORD.findall(" ".join(macros.get(word, word) for word in WORD.findall(head)))

    def item(kind: Literal["device", "kernel", "constexpr", "host", "named", "unread"]) -> _Item:
        return _Item(start, end, kind, names, members)

    if "__global__" in words and is_function and names:
        return item("kernel")
    if any(map(_ON_DEVICE.fullmatch, words)) or node.type == "static_assert_declaration":
        return item("device")
    if node.type == "using_declaration" and "namespace" in words:
        return item("unread" if _HOST_NAMESPACE.match(head) else "device")
    if is_function:
        if re.search(r"=\s*(?:default|delete)", head):
            return item("named")
        return item("constexpr" if "constexpr" in WORD.findall(head) else "host")
    if node.type == "declaration" and not body and "constexpr" not in words:
        return item("named" if "const" in words and not _HOST_VARIABLE.search(head) else "host")
    if not names and any(map(_ON_DEVICE.fullmatch, WORD.findall(code, start, end))):
        return item("device")
    return item("named" if names else "unread")


def _innermost(declarator: Node) -> Node:
    """The name inside pointers, brackets and parameters."""
    while declarator.type.endswith("_declarator") and declarator.named_children:
        declarator = declarator.child_by_field_name("declarator") or declarator.named_children[-1]
    return declarator
