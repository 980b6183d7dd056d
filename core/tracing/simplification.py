"""Simplification of a traced graph: each value is computed once, and each constant is stored once."""

import hashlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import count

import onnx


def simplify_graph(graph: onnx.GraphProto) -> None:
    """Rewrite `graph` in place.

    Constants become shared initializers, identities and repeated subexpressions are removed, loop invariants move
    out of their loops, and values get short names. spox puts each node in the innermost graph that uses it, so a
    loop over the blocks of a spectrogram would otherwise compute the spectrogram in every iteration.
    """
    simplifier = _Simplifier()
    simplifier.rewrite_graph(graph, [_Scope(is_loop_body=False)])
    graph.initializer.extend(simplifier.initializers.values())


@dataclass
class _Scope:
    """The rewritten nodes of one graph, with their output names by the computation that each performs."""

    is_loop_body: bool
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    outputs_by_key: dict[Hashable, list[str]] = field(default_factory=dict)


class _Simplifier:
    def __init__(self) -> None:
        self.initializers: dict[bytes, onnx.TensorProto] = {}
        self._new_names = {"": ""}  # The empty name is an omitted input.
        self._depths = {"": 0}  # The nesting depth of the graph that defines each new name.
        self._unused_names = (f"v{index}" for index in count())

    def rewrite_graph(self, graph: onnx.GraphProto, scopes: list[_Scope]) -> None:
        """Rewrite `graph`, whose scope is the last of `scopes`."""
        depth = len(scopes) - 1
        for value in graph.input:
            value.name = self._define_value(value.name, depth, None if depth else value.name)
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._new_names[node.output[0]] = self._add_initializer(node.attribute[0].t)
            elif node.op_type == "Identity":
                self._new_names[node.output[0]] = self._new_names[node.input[0]]
            else:
                self._rewrite_node(node, scopes)
        for value in graph.output:  # A graph must produce each of its outputs itself.
            source_name = self._new_names[value.name]
            value.name = next(self._unused_names) if depth else value.name
            self._depths[value.name] = depth
            scopes[-1].nodes.append(onnx.helper.make_node("Identity", [source_name], [value.name]))
        del graph.value_info[:]
        del graph.node[:]
        graph.node.extend(scopes[-1].nodes)

    def _define_value(self, name: str, depth: int, new_name: str | None = None) -> str:
        new_name = new_name or next(self._unused_names)
        self._new_names[name] = new_name
        self._depths[new_name] = depth
        return new_name

    def _add_initializer(self, tensor: onnx.TensorProto) -> str:
        array = onnx.numpy_helper.to_array(tensor)
        key = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).digest()
        if key not in self.initializers:
            name = next(self._unused_names)
            self._depths[name] = 0
            self.initializers[key] = onnx.numpy_helper.from_array(array, name)
        return self.initializers[key].name

    def _rewrite_node(self, original: onnx.NodeProto, scopes: list[_Scope]) -> None:
        input_names = [self._new_names[name] for name in original.input]
        node = onnx.NodeProto(op_type=original.op_type, input=input_names, attribute=original.attribute)
        subgraphs = list(_iterate_subgraphs(node))
        for subgraph in subgraphs:
            subgraph.name = next(self._unused_names)
            self.rewrite_graph(subgraph, [*scopes, _Scope(is_loop_body=node.op_type == "Loop")])
        key = node.SerializeToString()
        output_names = next(
            (scope.outputs_by_key[key] for scope in scopes if key in scope.outputs_by_key), None
        )
        if output_names:
            self._new_names.update(zip(original.output, output_names, strict=True))
            return
        depth = len(scopes) - 1
        # A name of a subgraph that is deeper than `depth` is local to it.
        used_depths = (self._depths[name] for name in _iterate_used_names(node))
        min_depth = max((used_depth for used_depth in used_depths if used_depth <= depth), default=0)
        while depth > min_depth and scopes[depth].is_loop_body:
            depth -= 1
        node.output.extend(self._define_value(name, depth) for name in original.output)
        scopes[depth].nodes.append(node)
        scopes[depth].outputs_by_key[key] = list(node.output)


def _iterate_subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH)


def _iterate_used_names(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for subgraph in _iterate_subgraphs(node):
        for inner_node in subgraph.node:
            yield from _iterate_used_names(inner_node)
