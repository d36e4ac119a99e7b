"""From some paths to the columns of a table and the manifest that fills them."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from mppsim.columns.types import TEXT, SqlType
from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.files import blocks
from mppsim.files.drift import common_type
from mppsim.files.layout import Head, TextOptions, read_head
from mppsim.files.lenient import wrong_guess
from mppsim.files.names import simple_name
from mppsim.files.parquet import is_parquet, parquet_schema
from mppsim.files.partitions import Partitions, partition_type, partitions_of
from mppsim.files.streams import shown
from mppsim.plan.manifest import Field, LenientFile, Manifest, ParquetFile

Columns = Mapping[str, SqlType]

_ONE_AT_A_TIME = "Load the files one at a time."


class LoadPlan(NamedTuple):
    columns: Columns
    manifest: Manifest
    notes: list[str]  # what the user may not expect
    is_guess: bool = False


class _Folders(NamedTuple):
    columns: dict[str, SqlType]
    values: dict[bytes, Partitions]  # of each file, in the order of the columns
    notes: list[str]


def plans_to_try(
    paths: Sequence[bytes], existing: Columns | None, options: TextOptions
) -> Iterator[LoadPlan]:
    """`existing` is the table's columns, if it is there.

    Surveying text takes as long as loading it, and most large files go on as they begin. So a
    guess may come first, which either fails or gives the table that the last plan would.
    """
    if len(kinds := set(map(is_parquet, paths))) > 1:
        message = "cannot load Parquet and text files into one table at once"
        raise invalid_parameter(message, hint=_ONE_AT_A_TIME)
    if kinds == {True}:
        yield _plan_parquet(paths, existing)
        return
    if sum(map(os.path.getsize, paths)) > 2 * blocks.BLOCK_BYTES:
        with suppress(SqlError):
            yield _plan_text(paths, existing, options, is_guess=True)
    yield _plan_text_with_either_quoting(paths, existing, options)


def _plan_text_with_either_quoting(
    paths: Sequence[bytes], existing: Columns | None, options: TextOptions
) -> LoadPlan:
    """Backslashes are taken to escape quotes only if the files cannot be read otherwise."""
    try:
        return _plan_text(paths, existing, options, is_guess=False)
    except SqlError as error:
        is_malformed = error.state is SqlState.BAD_COPY_FILE_FORMAT
        if not is_malformed or options.backslash_escapes is not None:
            raise
        try:
            plan = _plan_text(paths, existing, replace(options, backslash_escapes=True), False)
        except SqlError as second:
            raise (error if second.state is error.state else second) from None
    return plan._replace(notes=["a backslash in quotes escapes a quote or itself", *plan.notes])


def _different_columns(path: bytes, first: bytes) -> SqlError:
    message = f"{shown(path)} does not have the same columns as {shown(first)}"
    return SqlError(SqlState.DATATYPE_MISMATCH, message, hint=_ONE_AT_A_TIME)


def _same_name(path: bytes) -> SqlError:
    return SqlError(SqlState.DUPLICATE_COLUMN, f"{shown(path)} has two columns of one name")


def _column_for(name: str, existing: Collection[str], path: bytes, hint: str | None = None) -> str:
    if name in existing:
        return name
    alike = [column for column in existing if simple_name(column) == simple_name(name)]
    if len(alike) == 1:
        return alike[0]
    raise SqlError(
        SqlState.UNDEFINED_COLUMN,
        f'{shown(path)} has a column "{name}" that the table lacks',
        detail=f"The table has: {', '.join(existing)}.",
        hint=hint,
    )


def _plan_parquet(paths: Sequence[bytes], existing: Columns | None) -> LoadPlan:
    files: dict[bytes, Columns] = {}
    for path in paths:
        schema = parquet_schema(path)
        files[path] = {field.name: blocks.column_type(field, path) for field in schema}
        if len(files[path]) < len(schema):
            raise _same_name(path)
        if files[path].keys() != files[paths[0]].keys():
            raise _different_columns(path, paths[0])
    names, notes = list(files[paths[0]]), []
    if existing is None:
        columns = {n: common_type(n, {path: files[path][n] for path in paths}) for n in names}
        notes = [
            f'column "{name}" is text, though it is not in {shown(other)}'
            for name in names
            if columns[name] == TEXT
            and (other := next((path for path in paths if files[path][name] != TEXT), None))
        ]
    else:
        targets = [_column_for(name, existing, paths[0]) for name in names]
        columns = {target: existing[target] for target in targets}
    if len(columns) < len(names):
        raise _same_name(paths[0])
    folders = _plan_folders(paths, columns, existing)
    manifest: Manifest = [
        ParquetFile(p, [*names, *folders.values[p]], folders.values[p]) for p in paths
    ]
    return LoadPlan(columns | folders.columns, manifest, notes + folders.notes)


def _plan_folders(paths: Sequence[bytes], stored: Columns, existing: Columns | None) -> _Folders:
    """The columns in folder names, except those that the files have too."""
    found = {path: partitions_of(path) for path in paths}
    folders = _Folders({}, {path: {} for path in paths}, [])
    taken = set(map(simple_name, stored))
    for key in dict.fromkeys(key for partitions in found.values() for key in partitions):
        if simple_name(key) in taken:
            continue
        if lacking := [path for path in paths if key not in found[path]]:
            raise _different_columns(lacking[0], next(p for p in paths if key in found[p]))
        values = {found[path][key] for path in paths}
        if existing is None:
            folders.columns[key] = partition_type(values)
            folders.notes.append(f'column "{key}" comes from the names of the folders')
        elif len(values) == 1 and simple_name(key) not in map(simple_name, existing):
            folders.notes.append(f'the table has no column "{key}" for the name of the folder')
            continue
        else:
            column = _column_for(key, existing, paths[0])
            folders.columns[column] = existing[column]
        taken.add(simple_name(key))
        for path in paths:
            folders.values[path][key] = found[path][key]
    return folders


def _plan_text(
    paths: Sequence[bytes], existing: Columns | None, options: TextOptions, is_guess: bool
) -> LoadPlan:
    from mppsim.files.survey import Survey, TextFile  # which imports numba

    files, unnamed = [], set()
    for path in paths:
        head = read_head(path, options)
        names = _field_names(path, head, existing)
        positions = {name or f"column{at + 1}": at for at, name in enumerate(names)}
        if len(positions) < len(names):
            raise _same_name(path)
        unnamed |= positions.keys() - names
        files.append(TextFile(path, head, positions))
    survey = Survey(files, options, is_guess)
    # A separator at the end of each line makes a column with neither a name nor values.
    empty = {name for name in unnamed if "filled" not in survey.profiles[name].traits}
    for file in files:
        if file.positions.keys() - empty != files[0].positions.keys() - empty:
            raise _different_columns(file.path, paths[0])
    columns, spellings = {}, {}
    for name in (name for name in files[0].positions if name not in empty):
        if existing is None:
            columns[name], spellings[name] = survey.infer(name)
        else:
            columns[name] = existing[_column_for(name, existing, paths[0])]
            spellings[name] = survey.spelling_for(name, columns[name])
        is_assumed = is_guess and not (existing is not None and columns[name].is_text)
        if is_assumed and not survey.profiles[name].can_be_guessed(columns[name], spellings[name]):
            raise wrong_guess()
    folders = _plan_folders(paths, columns, existing)
    manifest: Manifest = [
        LenientFile(
            file.path,
            file.head.layout,
            [Field(file.positions[name], spelling) for name, spelling in spellings.items()],
            options.null,
            options.trim,
            file.pieces,
            is_guess,
            list(folders.values[file.path].values()),
            is_year_first=options.date_order == "ymd",
            first_year=options.first_year,
        )
        for file in files
    ]
    notes = [note for file in files for note in file.head.notes] + survey.notes + folders.notes
    return LoadPlan(columns | folders.columns, manifest, notes, is_guess)


def _field_names(path: bytes, head: Head, existing: Columns | None) -> list[str]:
    """The column of each field; "" for one that is a column only if it has values."""
    width = head.layout.width
    if head.names is not None and existing is not None:
        hint = "If the file has no header, use --no-header."
        return [name and _column_for(name, existing, path, hint) for name in head.names]
    if head.names is not None:
        return list(map(simple_name, head.names))
    if existing is None:
        return [f"column{at}" for at in range(1, width)] + [""]
    if width not in (len(existing), len(existing) + 1):
        message = f"{shown(path)} has {width} fields, but the table has {len(existing)} columns"
        raise SqlError(SqlState.BAD_COPY_FILE_FORMAT, message)
    return [*existing, ""][:width]
