"""Fixed limits, set above real use. docs/reference.md lists them."""

KIB = 1024
MIB = 1024 * KIB

# Model providers accept tool names up to this length.
NAME_CHARS = 64
SOURCE_BYTES = 256 * KIB
REQUIREMENTS = 100
TEXT_CHARS = 8000
EXAMPLES = 100
EXAMPLES_BYTES = MIB
QUESTION_EXAMPLES = 3
CORRECTIONS = 20
PHRASINGS = 20
GROWN_TASKS = 20
DOC_BYTES = 4 * MIB
# How much of what a writer has read of its documents is kept with the request.
DOC_EXCERPT_CHARS = 48_000
WRITER_ROUNDS = 16
SUBMITTED_CODE_CHARS = 60_000

ARGUMENT_BYTES = 8 * MIB
RESULT_BYTES = 8 * MIB
UPLOADED_ROWS = 10_000
# The rows of one request to the route `map`.
MAP_ROWS = 100_000
# How many rows of a batch are started together, and roughly how large their arguments, or their results, may be.
BLOCK_ROWS = 500
BLOCK_BYTES = 128 * KIB
FILES = 100
FILE_BYTES = 32 * MIB
FILE_DEPTH = 8
# The largest arguments, and the largest files in base64.
BODY_BYTES = 52 * MIB
# Brackets, braces, commas, colons and quotes in a body: as many as arguments, examples and responses can hold.
JSON_PUNCTUATION = ARGUMENT_BYTES + 2 * EXAMPLES_BYTES
# The fields of a body, and the members of a field other than `arguments`. Each wrong one costs an error.
BODY_FIELDS = 64
FIELD_ITEMS = 1000
SECRET_CHARS = 16 * KIB
OUTPUT_BYTES = MIB
# A worker reports this much of an error and of its traceback. The host masks that, and then shortens it.
REPORTED_FAILURE_CHARS = 256 * KIB
ERROR_CHARS = 2000
TRACEBACK_CHARS = 8000
NESTING = 64
# Parsing Python takes up to 500 bytes for each character, so longer values must be JSON.
LITERAL_CHARS = MIB
# CPython refuses to read or write longer integers as text.
INTEGER_DIGITS = 4300

TIMEOUT_SECONDS = 30.0
MAX_TIMEOUT_SECONDS = 3600.0
# Address space, not resident memory: pandas needs 192 MB of it, and each thread 8 MB more.
MEMORY_MB = 1024
SCRATCH_FILE_BYTES = 256 * MIB
OPEN_FILES = 256

# Each level of a call through the host holds one worker process.
CALL_DEPTH = 16
DEPENDENCY_DEPTH = 100
LISTED_CALLS = 100
LISTED_CALL_BYTES = 4 * KIB

CHAIN_DEPTH = 32
CHAIN_EXECUTIONS = 1000
# Tries after a crash, of an idempotent function or of a request.
RETRIES = 3
# The most that the option `retries` may be. With the backoff, these last for about ten hours.
MAX_RETRIES = 20
MAX_CONCURRENCY = 1000
STATE_BYTES = MIB
# A schedule's missed times that get a record each, after one outage.
MISSED_TIMES = 100

WEBHOOK_BYTES = 4 * MIB
WEBHOOK_HEADER_BYTES = 16 * KIB
# Anyone can begin a delivery, so the bodies that one server is still reading are limited in number and in time.
WEBHOOK_UPLOADS = 128
WEBHOOK_UPLOAD_SECONDS = 10

IDLE_WORKERS = 32
# How long a call waits for one of a process's places.
PLACE_SECONDS = 60.0
BACKGROUND_REQUESTS = 4
PROMPT_CHARS = 200_000
MCP_FILE_BYTES = MIB
REMOTE_TOOLS = 1000
AGENT_ROUNDS = 10
MAX_AGENT_ROUNDS = 100
ROUND_CALLS = 200
PAGE_ITEMS = 1000
PAGE_BYTES = 8 * MIB
LINE_CHARS = 256
FAMILY_EXECUTIONS = 500
BABYAGI_LOGS = 10_000
FOLDER_FILES = 10_000
FOLDER_BYTES = 32 * MIB
# The largest integer that both databases keep in an INTEGER column.
VERSION_NUMBER = 2**31 - 1
