"""The names that BabyAGI gives meaning to. Workers share this module."""

_WRAPPED = (
    *("execute_function", "add_key", "add_trigger", "activate_function_version", "get_function"),
    *("get_function_versions", "get_all_functions", "get_logs", "get_all_imports"),
)
USE_THE_MODEL = ("chat_with_functions", "process_user_input", "self_build")
ON_REGISTRATION = "function_added_or_updated"
_OTHERS = ("add_new_function", "get_all_secret_keys", ON_REGISTRATION)
SEARCHING = (
    "embed_input",
    "find_similar_function",
    "embed_function_description",
    "generate_missing_embeddings",
)

BUILT_IN = {
    "display_functions_wrapper": "display",
    **{f"{method}_wrapper": method for method in _WRAPPED},
    **{name: name for name in (*USE_THE_MODEL, *SEARCHING, *_OTHERS)},
}
"""BabyAGI's own functions that are not stored here, each with the method of `func` that does its work."""

METHODS = frozenset(
    {
        *BUILT_IN.values(),
        *("register_function", "add_function", "update_function", "get_function_imports"),
        *("get_triggers_for_function", "get_log_bundle", "add_log", "update_log"),
    }
)
IN_THE_PACK = frozenset({"gpt_call", "description_writer", "choose_function"})
"""These are stored, from the pack `babyagi`, when something first names them."""

REPLACED = {
    "ai_description_generator": "functionz describe",
    "generate_missing_descriptions": "functionz describe",
    "get_full_directory_contents_cleaned": "list_files, of the starter pack",
}
# BabyAGI takes these out of a call's arguments and believes them. Here the host knows who called.
_CONTROLS = ("parent_log_id", "triggered_by_log_id", "wrapper_log_id", "executed_functions")


def without_controls(kwargs: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in kwargs.items() if name not in _CONTROLS}
