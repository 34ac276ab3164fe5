"""The tools with which a model writes a function: for the `tools` writer, and for a coding agent over MCP.

As in `builtin_tools`, each is a function without a body. `workbench` searches, reads and runs for both kinds of
author, and `growth.writers.submissions` judges what either saves.
"""

from functionz.definitions.reader import define

READ_FUNCTION = define('''
def read_function(name: str) -> dict:
    """Read a function of the library: its source, its examples, its status and its grants.

    Args:
        name: NAME for the active version, or NAME@N for a draft or an older one.
    """
''')

# The writer's. Its request supplies the examples and the files.

READ_FILE = define('''
def read_file(name: str, page: int = 1, find: str | None = None) -> str:
    """Read one page of a file or a document that came with the request, or find text in it.

    Args:
        name: Its name, as the request lists it.
        find: In place of a page, list the places that hold this text, with their pages.
    """
''')
WRITERS_TEST = define('''
def test_function(code: str, examples: list[str | dict] = [], arguments: dict | None = None) -> dict:
    """Run code in the sandbox, on the request's examples and yours, and see what it gives and prints.

    Args:
        code: The imports, any helpers, and last the function to run.
        examples: Further calls with their expected results, each like "3, 'a' -> 12".
        arguments: For one more call, by their names. The name of one of the request's files stands for its path.
    """
''')
WRITERS_SAVE = define('''
def save_function(
    code: str, arguments: dict | None = None, revises: str | None = None, unsure: list[str | dict] = []
) -> str:
    """Hand in the function. It is run on all of the examples, and you are told of any fault. Otherwise you are done.

    Args:
        code: The imports, any helpers, and last the function.
        arguments: The values that the request's own words give for its parameters, by their names.
            Leave it out if they give none.
        revises: The name of a stored function, if the code is its next version. That must still do all that it did.
        unsure: Only if you had to guess something that changes the results of ordinary inputs:
            up to three such calls, each like "3, 'a' -> 12". The requester is asked about them.
    """
''')
USE_FUNCTION = define('''
def use_function(name: str, arguments: dict | None = None) -> str:
    """Answer with a stored function that does exactly what is asked. It is tested as new code would be.

    Args:
        arguments: The values that the request's own words give for its parameters, by their names.
    """
''')
ASK_REQUESTER = define('''
def ask_requester(question: str, examples: list[str | dict] = []) -> str:
    """Stop and ask the requester. Do so only if no useful function can be written without the answer.

    Args:
        question: One short question.
        examples: Up to three calls with the results that you would assume, each like "3, 'a' -> 12".
    """
''')

# A coding agent's. It brings its own examples and files.

MCP_TEST = define('''
def test_function(
    code: str, examples: list[str | dict] = [], arguments: dict | None = None, files: list[dict] = []
) -> dict:
    """Run code in the library's sandbox, and see what it gives and prints. No function is stored.

    The code may call the library's functions by their names. It has no network, secrets or folders.

    Args:
        code: The imports, any helpers, and last the function to run.
        examples: Calls with their expected results, each like "3, 'a' -> 12" or {"args": [3, "a"], "result": 12}.
        arguments: For one more call, by their names.
        files: Each like {"name": "a.csv", "text": "…"}, or with "base64" for "text". An argument that is
            a file's name stands for that file.
    """
''')
MCP_SAVE = define('''
def save_function(code: str, examples: list[str | dict] = []) -> dict:
    """Save a function that you have written as a draft, which a person must then approve.

    It must pass its examples. Under a name that is in use, it becomes the next version of that function. If another
    function does the same, nothing is saved and that one is named.

    Args:
        code: The imports, any helpers, and last the function, with type hints and a docstring.
        examples: Calls with their results, each like "3, 'a' -> 12" or {"args": [3, "a"], "result": 12}.
    """
''')
