"""Fitting many trees on one development table, with each shared step fitted once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from voxfuse.fusion.node import Node
from voxfuse.fusion.tree import cross_fit, fit_tree
from voxfuse.io.scores.table import ScoreTable
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.multimodal.people import sides
from voxfuse.studies.multimodal.systems import Tree, title
from voxfuse.system.extractor import fingerprint
from voxfuse.types import Arrays, Floats


@dataclass(frozen=True, eq=False)
class Fitting:
    trees: Sequence[Tree]
    development: ScoreTable
    test: ScoreTable
    checkpoints: Checkpoints

    def run(self) -> dict[Tree, Floats]:
        """Return what `fit_tree(tree, development)` would give on `test`, for each tree."""
        development, test = self.development, self.test
        earlier = {part for tree in self.trees for part in _earlier_steps(tree)}
        inputs = fingerprint(
            {**development.columns, "labels": development.labels},
            dict(test.columns),
            *(repr(side.tolist()) for side in sides([development])),
        )

        @cache
        def outputs(tree: Tree) -> Arrays:
            if isinstance(tree, str):
                return {"held out": development.columns[tree], "test": test.columns[tree]}
            name = f"fusion {inputs} {tree.title} {tree in earlier}"
            return self.checkpoints.stage(name, lambda: fit(tree))

        def fit(node: Node) -> Arrays:
            step = node.model_copy(update={"inputs": tuple(node.input_names)})
            held_out, tested = (
                {title(part): outputs(part)[kind] for part in node.inputs}
                for kind in ("held out", "test")
            )
            table = development.with_columns(held_out)
            if node not in earlier:
                return {"test": fit_tree(step, table).apply(tested)}
            fitted = cross_fit(step, table)
            return {"held out": fitted.fused, "test": fitted.tree.apply(tested)}

        return {tree: outputs(tree)["test"] for tree in self.trees}


def _earlier_steps(tree: Tree) -> Iterator[Tree]:
    for part in () if isinstance(tree, str) else tree.inputs:
        yield part
        yield from _earlier_steps(part)
