import functionz


@functionz.function(model=True, timeout=600)
def gpt_call(prompt: str) -> str:
    """Send a prompt to the library's model, and give its reply."""
    return functionz.ask(prompt)


@functionz.function(model=True, timeout=600)
def description_writer(function_code: str) -> str:
    """Have the model describe what some Python code does."""
    return functionz.ask(f"Say in one or two sentences what this function does.\n\n{function_code}")


@functionz.function(model=True, timeout=600, babyagi={})
def choose_function(prompt: str) -> dict[str, object]:
    """Have the model say which of the library's functions suit a task."""
    from functionz.compat import func

    nearest = [func.get_function(name) for name in func.find_similar_function(prompt, 10)]
    listed = "\n".join(f"{one['name']}: {one['metadata'].get('description', '')}" for one in nearest)
    choice = functionz.ask(
        f"Functions:\n{listed}\n\nTask: {prompt}\n\nName the functions that suit the task."
    )
    return {"functions": nearest, "choice": choice}
