"""The commands, in one module for each topic.

A new command goes into the module of its topic, with its renderer below it:

    @app.command()
    def graph(as_json: AsJson = False) -> None:
        '''The docstring is the command's help.'''
        with open_library() as library:
            emit(as_page(library.graph()), as_json, _print_graph)

`open_library` gives the local library, or a client of the server at FUNCTIONZ_URL. `emit` turns the answer of
either into the JSON that REST gives, and prints that for `--json` or hands it to the renderer. A renderer moves
to the package `render` only when a second module needs it. A new module is listed in `main`.

`functionz --help` imports all of these modules. So whatever is slow to import, such as SQLAlchemy, Pydantic or
Rich, is imported inside the function that needs it.
"""
