"""Errors that users see, with PostgreSQL's SQLSTATE codes."""

import errno
import traceback
from enum import StrEnum

_LOGGED_FRAMES = 50


class SqlState(StrEnum):
    SUCCESSFUL_COMPLETION = "00000"
    UNABLE_TO_CONNECT = "08001"
    CONNECTION_FAILURE = "08006"
    PROTOCOL_VIOLATION = "08P01"
    FEATURE_NOT_SUPPORTED = "0A000"
    CARDINALITY_VIOLATION = "21000"
    DATA_EXCEPTION = "22000"
    STRING_DATA_RIGHT_TRUNCATION = "22001"
    NUMERIC_VALUE_OUT_OF_RANGE = "22003"
    NULL_VALUE_NOT_ALLOWED = "22004"
    INVALID_DATETIME_FORMAT = "22007"
    DATETIME_FIELD_OVERFLOW = "22008"
    SEQUENCE_GENERATOR_LIMIT_EXCEEDED = "2200H"
    SUBSTRING_ERROR = "22011"
    DIVISION_BY_ZERO = "22012"
    INVALID_PRECEDING_OR_FOLLOWING_SIZE = "22013"
    INVALID_ARGUMENT_FOR_NTILE = "22014"
    INVALID_ARGUMENT_FOR_NTH_VALUE = "22016"
    INVALID_REGULAR_EXPRESSION = "2201B"
    INVALID_ARGUMENT_FOR_LOGARITHM = "2201E"
    INVALID_ARGUMENT_FOR_POWER_FUNCTION = "2201F"
    INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION = "2201G"
    INVALID_ROW_COUNT_IN_LIMIT_CLAUSE = "2201W"
    INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE = "2201X"
    CHARACTER_NOT_IN_REPERTOIRE = "22021"
    INVALID_PARAMETER_VALUE = "22023"
    INVALID_ESCAPE_SEQUENCE = "22025"
    INVALID_TEXT_REPRESENTATION = "22P02"
    INVALID_BINARY_REPRESENTATION = "22P03"
    BAD_COPY_FILE_FORMAT = "22P04"
    UNTRANSLATABLE_CHARACTER = "22P05"
    NOT_NULL_VIOLATION = "23502"
    UNIQUE_VIOLATION = "23505"
    CHECK_VIOLATION = "23514"
    INVALID_CURSOR_STATE = "24000"
    ACTIVE_SQL_TRANSACTION = "25001"
    READ_ONLY_SQL_TRANSACTION = "25006"
    NO_ACTIVE_SQL_TRANSACTION = "25P01"
    IN_FAILED_SQL_TRANSACTION = "25P02"
    INVALID_SQL_STATEMENT_NAME = "26000"
    INVALID_PASSWORD = "28P01"
    DEPENDENT_OBJECTS_STILL_EXIST = "2BP01"
    INVALID_CURSOR_NAME = "34000"
    EXTERNAL_ROUTINE_EXCEPTION = "38000"
    INVALID_SAVEPOINT_SPECIFICATION = "3B001"
    INVALID_CATALOG_NAME = "3D000"
    INVALID_SCHEMA_NAME = "3F000"
    SERIALIZATION_FAILURE = "40001"
    DEADLOCK_DETECTED = "40P01"
    INSUFFICIENT_PRIVILEGE = "42501"
    SYNTAX_ERROR = "42601"
    DUPLICATE_COLUMN = "42701"
    AMBIGUOUS_COLUMN = "42702"
    UNDEFINED_COLUMN = "42703"
    UNDEFINED_OBJECT = "42704"
    DUPLICATE_OBJECT = "42710"
    DUPLICATE_ALIAS = "42712"
    AMBIGUOUS_FUNCTION = "42725"
    INVALID_NAME = "42602"
    GROUPING_ERROR = "42803"
    DATATYPE_MISMATCH = "42804"
    WRONG_OBJECT_TYPE = "42809"
    CANNOT_COERCE = "42846"
    INVALID_FOREIGN_KEY = "42830"
    GENERATED_ALWAYS = "428C9"
    UNDEFINED_FUNCTION = "42883"
    UNDEFINED_TABLE = "42P01"
    UNDEFINED_PARAMETER = "42P02"
    RESERVED_NAME = "42939"
    AMBIGUOUS_PARAMETER = "42P08"
    AMBIGUOUS_ALIAS = "42P09"
    DUPLICATE_CURSOR = "42P03"
    DUPLICATE_PREPARED_STATEMENT = "42P05"
    DUPLICATE_SCHEMA = "42P06"
    DUPLICATE_TABLE = "42P07"
    INVALID_COLUMN_REFERENCE = "42P10"
    INVALID_TABLE_DEFINITION = "42P16"
    INVALID_OBJECT_DEFINITION = "42P17"
    INDETERMINATE_DATATYPE = "42P18"
    INVALID_RECURSION = "42P19"
    WINDOWING_ERROR = "42P20"
    DISK_FULL = "53100"
    OUT_OF_MEMORY = "53200"
    TOO_MANY_CONNECTIONS = "53300"
    PROGRAM_LIMIT_EXCEEDED = "54000"
    STATEMENT_TOO_COMPLEX = "54001"
    TOO_MANY_COLUMNS = "54011"
    TOO_MANY_ARGUMENTS = "54023"
    OBJECT_NOT_IN_PREREQUISITE_STATE = "55000"
    OBJECT_IN_USE = "55006"
    CANT_CHANGE_RUNTIME_PARAM = "55P02"
    QUERY_CANCELED = "57014"
    ADMIN_SHUTDOWN = "57P01"
    IO_ERROR = "58030"
    UNDEFINED_FILE = "58P01"
    FDW_ERROR = "HV000"
    INTERNAL_ERROR = "XX000"
    DATA_CORRUPTED = "XX001"
    FAULT_INJECTED = "XX009"


class SqlError(Exception):
    """A failure to report to the user. `position` counts characters of the SQL text from 1."""

    def __init__(
        self,
        state: SqlState,
        message: str,
        *,
        detail: str | None = None,
        hint: str | None = None,
        position: int | None = None,
    ) -> None:
        super().__init__(message)
        self.state = state
        self.message = message
        self.detail = detail
        self.hint = hint
        self.position = position


def unsupported(feature: str, position: int | None = None) -> SqlError:
    return SqlError(
        SqlState.FEATURE_NOT_SUPPORTED, f"{feature} is not supported", position=position
    )


def invalid_parameter(message: str, hint: str | None = None) -> SqlError:
    return SqlError(SqlState.INVALID_PARAMETER_VALUE, message, hint=hint)


def invalid_byte(byte: int, hint: str | None = None) -> SqlError:
    """For text that is not UTF-8, or that holds a NUL."""
    message = f'invalid byte sequence for encoding "UTF8": 0x{byte:02x}'
    return SqlError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, message, hint=hint)


def too_complex() -> SqlError:
    hint = "The statement is nested too deeply; split it up."
    return SqlError(SqlState.STATEMENT_TOO_COMPLEX, "stack depth limit exceeded", hint=hint)


def as_sql_error(error: Exception) -> SqlError:
    """What to tell the client about any failure. Our own faults go to the server log too."""
    if isinstance(error, SqlError):
        return error
    if isinstance(error, MemoryError):
        return SqlError(SqlState.OUT_OF_MEMORY, "out of memory", detail=str(error) or None)
    traceback.print_exception(error, limit=-_LOGGED_FRAMES)
    if isinstance(error, RecursionError):
        return too_complex()
    return SqlError(SqlState.INTERNAL_ERROR, f"internal error: {type(error).__name__}: {error}")


def write_failure(error: OSError) -> SqlState:
    return SqlState.DISK_FULL if error.errno == errno.ENOSPC else SqlState.IO_ERROR


def missing_extra(name: str, extra: str) -> SqlError:
    return SqlError(
        SqlState.UNDEFINED_OBJECT,
        f"{name} is not installed",
        hint=f"""Install mppsim with its "{extra}" extra: pip install '.[{extra}]'.""",
    )
