"""Several files, one for each donor or plate, as one data set."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from daskgraph.data.matrices import Matrix
from daskgraph.data.samples import LEFT_OUT, chosen_samples
from daskgraph.data.tables import Table, labels
from daskgraph.errors import InputError
from daskgraph.listing import counted, examples
from daskgraph.stores import Location, shown


def joined(
    tables: list[Table], paths: list[Location], keep: str | Iterable[object] | None
) -> tuple[Table, list[Matrix]]:
    """The labels of all, as a table with a row for each node, and each one's samples x nodes.

    Only the nodes that every file has are kept. A file may lack a gene because it had no reads or
    because it was not measured, and zeros in its place would link all genes that are missing there.
    """
    files = _short_names(paths)
    notes = [f"{len(files):,} files joined: {examples(files)}"]
    for note, count in Counter(note for table in tables for note in table.notes).items():
        having = [file for file, table in zip(files, tables, strict=True) if note in table.notes]
        notes.append(note if count == len(tables) else f"{examples(having)}: {note}")
    samples = labels(np.concatenate([table.columns for table in tables]))
    file_of = np.repeat(np.array(files, object), [len(table.columns) for table in tables])
    if samples.has_duplicates:
        samples = labels(samples + "-" + file_of)
        notes.append(f"sample names repeat, so each ends in its file's, as in {samples[0]}")
    kept = np.ones(len(samples), bool) if keep is None else chosen_samples(samples, keep)
    if not kept.all():
        notes.append(f"{LEFT_OUT}: {counted(samples[~kept])}")
    info = _annotations(tables, file_of)[kept]
    pairs = zip(tables, (kept[file_of == file] for file in files), files, strict=True)
    used = {file: table.without(1, ~mask) for table, mask, file in pairs if mask.any()}
    first = next(iter(used.values()))
    nodes = _shared_nodes(used)
    everywhere = reduce(lambda a, b: a.union(b, sort=False), (t.rows for t in used.values()))
    if len(absent := everywhere[~everywhere.isin(nodes)]):
        notes.append(f"left out, as not in every file: {counted(absent)}")
    parts = [table.values.take(0, table.rows.get_indexer(nodes)).T for table in used.values()]
    table = first.without(0, ~first.rows.isin(nodes))
    return replace(table, columns=samples[kept], column_info=info, notes=tuple(notes)), parts


def _short_names(paths: list[Location]) -> list[str]:
    """The shortest that tells the files apart: the bare name, a folder, or the path."""
    whole = [PurePosixPath(shown(path)) for path in paths]
    tries = [[path.name.partition(".")[0] for path in whole], [path.name for path in whole]]
    depth = min(len(path.parts) for path in whole)
    tries += [[path.parts[-up] for path in whole] for up in range(2, depth + 1)]
    for names in (*tries, list(map(shown, paths))):
        if len(set(names)) == len(names):
            return names
    raise InputError(f"{Counter(names).most_common(1)[0][0]} is given twice. Give each file once.")


def _shared_nodes(tables: dict[str, Table]) -> pd.Index:
    """A file that has hardly any of them most likely names its genes in another way."""
    nodes = next(iter(tables.values())).rows
    for file, table in tables.items():
        shared = nodes[nodes.isin(table.rows)]
        if 10 * len(shared) < min(len(nodes), len(table.rows)):
            raise InputError(
                f"{file} has {len(shared):,} of the {len(nodes):,} nodes of the files before it: "
                f"it names {examples(table.rows)}, and they {examples(nodes)}. Files are joined "
                "by name, so give them the same kind, or pick a column with names (--names)."
            )
        nodes = shared
    return nodes


def _annotations(tables: list[Table], file_of: np.ndarray) -> pd.DataFrame:
    """A column that a file lacks is missing there. One more, `file`, names each sample's."""
    frames = [t.column_info.reset_index(drop=True).reindex(range(len(t.columns))) for t in tables]
    texts = {name for frame in frames for name in frame.select_dtypes("category")}
    info = pd.concat([frame.astype(dict.fromkeys(texts & {*frame}, object)) for frame in frames])
    name = "file"
    while name in info:
        name = f"input_{name}"
    return info.assign(**{name: file_of}).astype(dict.fromkeys({*texts, name}, "category"))
