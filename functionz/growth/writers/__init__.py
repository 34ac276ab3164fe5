"""Makes the new functions that a request needs.

`prompt_context` works out the requirements. `pipelines` tries to meet them by joining two stored
functions, with no model. Otherwise `builder` has one function written, or several that `plans` lays out.

For each function, a `writer.Writer` asks the model with `code_prompts`, until the `vote` has a winner or there is no
more `progress`. `reply_definitions` makes a definition of each reply, under a name from `new_names`, and `completions`
adds what the examples show. `model_tests` asks for the tests that vote too.
"""
