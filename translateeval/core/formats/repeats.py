"""Sample ids that a file uses more than once."""

from collections.abc import Iterable, Iterator

from translateeval.core.formats.faults import Fault, Findings, excerpt
from translateeval.core.messages import Message


def repeated_id(sample_id: str, file: str, line: int) -> Message:
    return Message(
        'The id "%(id)s" is repeated: it is first used in %(file)s, line %(line)s.',
        id=excerpt(sample_id),
        file=file,
        line=line,
    )


def distinct_ids(rows: Iterable[tuple], findings: Findings) -> Iterator[tuple]:
    """The first of each id among sorted (id, line, file, ...) rows. The others are errors."""
    first: tuple = (None,)
    for row in rows:
        if row[0] != first[0]:
            first = row
            yield row
        else:
            message = repeated_id(row[0], first[2], first[1])
            findings.error(Fault("row", message, row[2], row[1], {"sample_ids": [row[0]]}))
