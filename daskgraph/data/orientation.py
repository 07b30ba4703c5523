"""Which way a table lies. With no evidence it is refused, never guessed."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import cast

import numpy as np
import pandas as pd

from daskgraph.data.tables import Table
from daskgraph.errors import InputError
from daskgraph.listing import examples
from daskgraph.options import NodesIn

_SAMPLE = "sample|cell|barcode|patient|subject|obs|observation|experiment|condition|date|day|time"
_NODE = (
    "gene|probe|probeset|feature|symbol|transcript|protein|node|variable|var|id_ref"
    "|(ensembl|entrez|hgnc|mgi|hugo)([ _.]?gene)?"
)
_SAMPLE_CORNER = re.compile(rf"(# ?)?({_SAMPLE})s?[ _.]?(id|name)?s?", re.I)
_NODE_CORNER = re.compile(rf"(# ?)?({_NODE})s?[ _.]?(id|name|symbol)?s?", re.I)
SAMPLE_NAME = re.compile(
    rf"(s|{_SAMPLE}|ctrl|control|trt|treated|rep|mouse|donor|tumou?r|GSM|[SED]RR)[ _.-]?\d+"
    r"|.*[ACGT]{12,}.*|(TCGA|GTEX)[-.].+|\d{4}-\d\d-\d\d.*",
    re.I,
)
_NODE_NAME = re.compile(
    rf"(g|{_NODE})[ _.-]?\d+|ENS[A-Z]*[GT]\d+(\.\d+)?|.+_at"
    r"|(ILMN_|[NX][MR]_|FBgn|WBGene|AT\dG|cg|A_\d+_P)\d{5,}(\.\d+)?",
    re.I,
)
_COMMON_GENE = re.compile(
    r"(RP[LS]|ZNF|ZFP|SLC\d+A|TMEM|COL\d+A|NDUF[ABS]|C\d+orf|SOX|GATA|STAT|IRF|CDK|FOX[A-P]|KLF)\d+"
    r"|ACTB|GAPDH|B2M|TP53|MYC|JUN|FOS|EGFR|KRAS|PTEN|CD3[DE]|CD8A|MS4A1|NKG7|LYZ|MALAT1",
    re.I,
)
"""Large families and much-studied genes: most lists of human or mouse symbols hold a few."""
_ID_CORNER = re.compile(r"(.*[ _.])?(id|no|nr|number|index|code|name)s?|.*(?-i:[a-z]I[Dd])", re.I)
_OF_GENES = re.compile(rf"chr(om|omosome)?|strand|{_NODE_CORNER.pattern}", re.I)
ANNOTATION = re.compile(
    rf"({_NODE}|tx|exon|eff(ective)?)?[ _.]?(chr(om|omosome)?|start|end|stop|strand|len(gth)?|width"
    rf"|description|id|name)([ _.]?(position|name))?|{_NODE_CORNER.pattern}|\D*(?-i:[a-z]ID)",
    re.I,
)
"""Columns that describe a gene and may hold numbers."""
STATISTIC = re.compile(
    r"(.*[ _.])?([pq][ _.-]?val(ue)?|padj|fdr|log2?[ _.]?(fc|fold.?change)|fold.?change|detection"
    r"|bead_stderr|avg_nbeads)([ _.].*)?|(base)?mean([ _.]\D*)?|average|aveexpr|logcpm|lfcse|stat",
    re.I,
)
"""Columns that DESeq2, edgeR, limma and GenomeStudio put beside the samples."""
_METADATA = re.compile(
    r"n_?(counts?|features?|genes?|umis?)([_.].+)?|(percent|pct|total)[_.](mt|mito|ribo|counts).*"
    r"|(.+[_.])?clusters?|leiden|louvain|.+_snn_res\..+|(s|g2m)[_.]score|(umap|tsne)_?\d"
    r"|orig\.ident|(batch|donor|plate|lane|replicate)([ _.]?id)?",
    re.I,
)
"""What Seurat and scanpy record of a sample."""
_TRAIT = re.compile(r"age|sex|gender|bmi|group|condition|treatment|label|class|time", re.I)
"""Beside genes these describe a sample. In other data they may be nodes."""
TALLY = re.compile(
    "__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    "|N_(unmapped|multimapping|noFeature|ambiguous)"
)
"""Rows in which HTSeq and STAR count the reads that went to no gene."""


def side_named(rows: object, columns: object = None) -> NodesIn | None:
    """Where the nodes are, by what the rows and the columns are called."""
    for name, own, other in ((rows, "rows", "columns"), (columns, "columns", "rows")):
        if _NODE_CORNER.fullmatch(str(name)):
            return cast(NodesIn, own)
        if _SAMPLE_CORNER.fullmatch(str(name)):
            return cast(NodesIn, other)
    return None


def heads_names(corner: str) -> bool:
    """Whether a column with this heading is likely to name the rows."""
    return not corner or bool(side_named(corner) or _ID_CORNER.fullmatch(corner))


def holds_names(file: str, corner: str, cells: list[str], texts: Iterable[str]) -> bool:
    """Whether a file's first column names the rows, or is one more column of numbers.

    `texts` are the headings of its other columns of text.
    """
    column = pd.Series(cells, dtype=object)
    numbers = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    if not corner or side_named(corner) or numbers.notna().mean() <= 0.5:
        return True
    if share(_NODE_NAME, [corner]) or share(SAMPLE_NAME, [corner]):
        return False
    if not (column.is_unique and column.str.isdigit().all()):
        return False
    padded = column.str.match(r"0\d").any()
    if padded or numbers.is_monotonic_increasing or heads_names(corner):
        return True
    if any(map(heads_names, texts)):
        return False
    raise InputError(
        f"The first column of {file}, {corner!r} ({examples(cells)}), may hold names or counts. "
        'If names, call it "id"; if counts, put a column of names before it.'
    )


def nodes_in_rows(
    table: Table, nodes_in: NodesIn | None, nodes: Collection[str], samples: Collection[str]
) -> Table:
    """Turn a table so that its rows are the nodes. `nodes` and `samples` are names known to be."""
    side = nodes_in or table.nodes_in or _infer(table, nodes, samples)
    table = table.transposed() if side == "columns" else table
    if table.nodes_in is None:
        table = table.without(0, describe_samples(table.rows), "sample annotations left out")
        table = table.without(0, matches(TALLY, table.rows), "read tallies left out")
    return table


def are_genes(names: pd.Index) -> bool:
    return share(_NODE_NAME, names) > 0.5 or _has_symbols(names)


def _has_symbols(names: pd.Index) -> bool:
    return matches(_COMMON_GENE, names[:50_000]).sum() >= 3


def describe_samples(names: pd.Index) -> np.ndarray:
    return matches(_METADATA, names) | (matches(_TRAIT, names) & are_genes(names))


def _describe_genes(headings: Iterable[str]) -> bool:
    """One such heading might be the gene that was knocked out in each sample; two are not."""
    return matches(_OF_GENES, list(headings)).sum() >= 2


def annotating(header: list[str], corner: str, side: NodesIn | None, names: str | None) -> set[int]:
    """The columns that their headings show to be no measurements, though they may hold numbers."""
    side = side or ("rows" if names or _describe_genes(header) else side_named(corner))
    found = matches(ANNOTATION, header) if side == "rows" else describe_samples(pd.Index(header))
    return {k for k, heading in enumerate(header) if found[k] or heading == names}


def _is_series(names: pd.Index) -> bool:
    """Whether names end in numbers that mostly go up by one step, as samples' and times do."""
    steps = names.str.extract(r"(\d+\.?\d*)\D*$")[0].astype(float).diff().round(6)
    return steps[steps > 0].value_counts().max() >= 0.75 * (len(names) - 1)


def _infer(table: Table, nodes: Collection[str], samples: Collection[str]) -> NodesIn:
    """Each kind of evidence has a vote: Xena, for one, has "sample" above a column of genes."""
    rows, columns = table.rows, table.columns
    wanted, side = {name.casefold() for name in nodes}, side_named(rows.name, columns.name)
    clues = [
        (side == "rows", side == "columns"),
        (
            share(_NODE_NAME, rows) + share(SAMPLE_NAME, columns),
            share(_NODE_NAME, columns) + share(SAMPLE_NAME, rows),
        ),
        (_has_symbols(rows), _has_symbols(columns)),
        (_describe_genes(table.row_info), False),
        [any(name.casefold() in wanted for name in axis) for axis in (rows, columns)],
        (columns.isin(samples).mean(), rows.isin(samples).mean()),
    ]
    votes = [one > other for one, other in clues if abs(float(one) - float(other)) > 0.5]
    if votes == [False] and side == "columns" and not (columns.name or _is_series(rows)):
        votes = []  # "sample" in the corner is as often the title of the header as of the rows.
    if not votes and not rows.name and is_numbered(rows) and not is_numbered(columns):
        return "columns"  # Only the columns have names, and a network needs them.
    if 2 * sum(votes) != len(votes):
        return "rows" if 2 * sum(votes) > len(votes) else "columns"
    raise InputError(
        f"Are the nodes (genes) the {len(rows):,} rows ({examples(rows)}) or the "
        f"{len(columns):,} columns ({examples(columns)})? The names "
        f"{'point both ways' if votes else 'do not tell'}. "
        'Say which with nodes_in="rows" or "columns" (--nodes-in).'
    )


def is_numbered(names: Collection[str]) -> bool:
    """As pandas and R number rows that have no names."""
    return list(names) in ([str(k + start) for k in range(len(names))] for start in (0, 1))


def matches(pattern: re.Pattern[str], names: Sequence[str]) -> np.ndarray:
    """Which names match, as they are or as they were before someone put in spaces."""
    spellings = ({name, name.replace(" ", ""), name.replace(" ", "_")} for name in names)
    return np.array([any(map(pattern.fullmatch, each)) for each in spellings], bool)


def share(pattern: re.Pattern[str], names: Sequence[str]) -> float:
    names = names[:: len(names) // 1000 + 1]
    return matches(pattern, names).sum() / max(len(names), 1)
