"""Lists the function and method names that have a meaning in BabyAGI. Workers share this module."""

REGISTRATION_HOOK = "function_added_or_updated"
"""The function that BabyAGI calls after each registration. Other functions name it as their trigger."""

MODEL_METHODS = ("chat_with_functions", "process_user_input", "self_build")
"""The methods of `func` that use the language model."""

SEARCH_METHODS = (
    "embed_input",
    "find_similar_function",
    "embed_function_description",
    "generate_missing_embeddings",
)
"""The methods of `func` that use the embedder."""

BUILT_IN = {
    "activate_function_version_wrapper": "activate_function_version",
    "add_key_wrapper": "add_key",
    "add_new_function": "add_new_function",
    "add_trigger_wrapper": "add_trigger",
    "display_functions_wrapper": "display",
    "execute_function_wrapper": "execute_function",
    "get_all_functions_wrapper": "get_all_functions",
    "get_all_imports_wrapper": "get_all_imports",
    "get_all_secret_keys": "get_all_secret_keys",
    "get_function_versions_wrapper": "get_function_versions",
    "get_function_wrapper": "get_function",
    "get_logs_wrapper": "get_logs",
    **{name: name for name in (REGISTRATION_HOOK, *MODEL_METHODS, *SEARCH_METHODS)},
}
"""BabyAGI's own functions that are not stored here, each with the method of `func` that does its work."""

METHODS = frozenset(
    {
        *BUILT_IN.values(),
        "add_function",
        "add_log",
        "get_function_imports",
        "get_log_bundle",
        "get_triggers_for_function",
        "register_function",
        "update_function",
        "update_log",
    }
)
"""The methods of `func`. Any other attribute of it stands for the stored function of that name."""

PACK_FUNCTIONS = frozenset({"gpt_call", "description_writer", "choose_function"})
"""BabyAGI's own functions that are stored, from the pack `babyagi`, when something first names them."""

REPLACEMENTS = {
    "ai_description_generator": "functionz describe",
    "generate_missing_descriptions": "functionz describe",
    "get_full_directory_contents_cleaned": "list_files, of the starter pack",
}
"""BabyAGI's own functions that are not provided, each with what to use instead."""

_CONTROL_ARGUMENTS = ("parent_log_id", "triggered_by_log_id", "wrapper_log_id", "executed_functions")


def without_control_arguments(kwargs: dict[str, object]) -> dict[str, object]:
    """Return a call's arguments without those by which BabyAGI links its logs.

    BabyAGI trusts whatever the caller passes there. Here the host knows who called.
    """
    return {name: value for name, value in kwargs.items() if name not in _CONTROL_ARGUMENTS}
