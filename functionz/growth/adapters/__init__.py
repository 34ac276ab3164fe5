"""Uses what a request's examples show, so that a model need write only the core of a function.

From `'3 feet' -> '91.44 cm'` the library sees that the argument is a number with a fixed text after it, and that the
result is another, with two decimals. The model is asked for `3 -> 91.44`, and the library writes the rest.

    example_types    the types of the parameters and of the result
    numbers_in_text  the numbers in a column of texts, and the fixed text around them
    result_formats   how a computed value is rounded and written, to give the examples' results
    factors          the constant, where the results are proportional to the argument
    cores            the examples without that text, and the code that joins a core to them

Nothing here knows a unit or a task.
"""
