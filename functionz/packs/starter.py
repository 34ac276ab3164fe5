import fnmatch
import html
import json
import re
import subprocess
import urllib.request
from pathlib import Path

import functionz

WORKSPACE = Path("/path/of/the/workspace")
MOST_BYTES = 1024 * 1024


def _inside(path: str) -> Path:
    found = (WORKSPACE / path).resolve()
    if not found.is_relative_to(WORKSPACE):
        raise ValueError(f"{path} is outside the workspace. Give a relative path, such as notes/todo.txt")
    return found


@functionz.function(
    files={"/path/of/the/workspace": "write"},
    idempotent=True,
    labels=["starter"],
    examples=[{"args": ["notes/todo.txt", "Buy milk"], "result": "notes/todo.txt"}],
)
def write_file(path: str, text: str) -> str:
    """Write a text file in the workspace, in place of any that is there.

    Args:
        path: Relative to the workspace. Folders are made as needed.
        text: The whole content.
    """
    file = _inside(path)
    data = text.encode()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    return str(file.relative_to(WORKSPACE))


@functionz.function(
    files=["/path/of/the/workspace"],
    idempotent=True,
    labels=["starter"],
    examples=[{"args": ["notes/todo.txt"], "result": "Buy milk"}],
)
def read_file(path: str) -> str:
    """Read a text file of the workspace, of up to 1 MiB.

    Args:
        path: Relative to the workspace.
    """
    file = _inside(path)
    if file.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is larger than 1 MiB")
    data = file.read_bytes()
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")


@functionz.function(
    files=["/path/of/the/workspace"],
    idempotent=True,
    labels=["starter"],
    examples=[{"args": ["*.txt"], "result": ["notes/todo.txt"]}],
)
def list_files(pattern: str = "*") -> list[str]:
    """List the files in the workspace and its folders.

    Args:
        pattern: Such as *.csv, or a folder.
    """
    files = (file.relative_to(WORKSPACE) for file in WORKSPACE.rglob("*") if file.is_file())
    wanted = pattern.strip().removeprefix("./").strip("/").replace("**/", "*")
    forms = ["*"] if wanted in ("", ".") else [wanted, f"{wanted}/*", f"*/{wanted}"]
    return sorted(str(file) for file in files if any(fnmatch.fnmatchcase(str(file), form) for form in forms))


@functionz.function(
    network=["*"],
    idempotent=True,
    labels=["starter"],
    responses={"https://example.com/": "<html><style>p {}</style><p>Fish &amp; chips</p></html>"},
    examples=[{"args": ["https://example.com/"], "result": "Fish & chips"}],
)
def fetch_url(url: str, raw: bool = False) -> str:
    """Fetch a public web page or other URL, and give the first MiB as text.

    Args:
        url: It begins with http:// or https://.
        raw: Keep the tags of an HTML page.
    """
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("The URL must begin with http:// or https://")
    with urllib.request.urlopen(url, timeout=20) as response:
        text: str = response.read(MOST_BYTES).decode(response.headers.get_content_charset("utf-8"), "replace")
        is_page = "html" in response.headers.get_content_type() or "<html" in text[:200].lower()
    if raw or not is_page:
        return text
    text = re.sub(r"(?is)<(script|style)\b.*?(</\1>|\Z)|<!--.*?(-->|\Z)|<[^<>]*>", " ", text)
    return "\n".join(filter(None, (" ".join(line.split()) for line in html.unescape(text).split("\n"))))


@functionz.function(
    model=True,
    timeout=300,
    labels=["starter"],
    examples=[{"args": ["Reply with the one word: yes"], "result": "yes"}],
)
def ask_model(prompt: str) -> str:
    """Ask the language model, for instance to summarise, translate or classify a text.

    Args:
        prompt: The instruction, with all the text that it is about.
    """
    return functionz.ask(prompt).strip()


@functionz.function(
    files={"/path/of/the/workspace": "write"},
    subprocess=True,
    risk="high",
    timeout=60,
    labels=["starter"],
    examples=[{"args": ["wc -w < notes/todo.txt"], "result": {"exit_code": 0, "output": "2\n"}}],
)
def shell(command: str) -> dict[str, int | str]:
    """Run a shell command in the workspace. It has no network, and can change nothing outside the workspace.

    Changes to a file's mode or times have no effect.

    Args:
        command: For /bin/sh.
    """
    done = subprocess.run(
        command, shell=True, cwd=WORKSPACE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return {"exit_code": done.returncode, "output": done.stdout[:MOST_BYTES].decode(errors="replace")}


@functionz.function(
    secrets=["chat_webhook_url"],
    network=["*"],
    labels=["starter"],
)
def post_failure(failure: dict[str, str | None]) -> str:
    """Post a function's failure to a chat, such as Slack, Mattermost or Google Chat, and give the message.

    The secret chat_webhook_url holds the address of the chat's incoming webhook.

    Args:
        failure: What the trigger after_failure passes: function, execution_id, status and error.
    """
    status = str(failure["status"]).replace("_", " ")
    error = (failure.get("error") or "")[:1000]
    # An error may quote a stranger's text, which must not become a link, a mention or the end of the block.
    error = html.escape(error, quote=False).replace("@", "@\u200b").replace("`", "'")
    text = f"`{failure['function']}`: {status} (execution {failure['execution_id']})\n```\n{error}\n```"
    request = urllib.request.Request(
        functionz.secret("chat_webhook_url"),
        json.dumps({"text": text}).encode(),
        {"Content-Type": "application/json", "User-Agent": "functionz"},
    )
    with urllib.request.urlopen(request, timeout=20):
        return text
