"""Checks the code samples in the Markdown pages, exactly as the pages show them.

Usage: check_samples.py SOURCE_DIR BUILD_DIR, with the compiler in CXX

  cpp     Compiled, with the public headers and a `hashring::Node node` in scope. A block with
          `int main(` or `HASHRING_MODULE(` is a file; any other is the body of a function.
          `<!-- given: DECLARATIONS -->` before the fence declares what else it uses.
  toml    Loaded by the command, with its modules unless it names a file path.
  sh      Parsed, and its hashring commands and flags must exist. After `<!-- run -->`, it is run.
  python  Parsed.
"""

import ast
import functools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

FENCE = re.compile(r"(?:^<!-- ([^\n]*) -->\n+)?^```(\w+)\n(.*?)^```$", re.M | re.S)
STANDARD_HEADERS = "atomic chrono csignal iostream map memory mutex set string thread vector"


class Sample(NamedTuple):
    page: Path
    line: int
    directive: str
    language: str
    code: str


def find_samples(source: Path) -> list[Sample]:
    samples = []
    for page in [*sorted(source.glob("*.md")), *sorted(source.glob("docs/*.md"))]:
        text = page.read_text(encoding="utf-8")
        for fence in FENCE.finditer(text):
            line = text.count("\n", 0, fence.start(3)) + 1
            samples.append(Sample(page, line, *fence.groups("")))
    return samples


def run_and_get_error(*command: str, text: str = "") -> str:
    """Returns the command's exit code and stderr if it failed, and otherwise an empty string."""
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=200)
    return f"exit {result.returncode}: {result.stderr}" if result.returncode else ""


def check_cpp(samples: list[Sample], include: Path, compiler: str) -> str:
    headers = [f"hashring/{header.name}" for header in sorted(include.glob("hashring/*.h"))]
    includes = [f"#include <{header}>" for header in headers + STANDARD_HEADERS.split()]
    body = ["using namespace std::chrono_literals;", "extern hashring::Node node;"]
    for index, sample in enumerate(samples):
        includes += re.findall(r"^#include.*", sample.code, re.M)
        code = f'#line {sample.line} "{sample.page}"\n'
        code += re.sub(r"^#include.*", "", sample.code, flags=re.M)
        if not re.search(r"int main\(|HASHRING_MODULE\(", code):
            code = f"void body() {{\n{code}}}"
        declarations = sample.directive.partition("given:")[2]
        body += ["#undef hashring_module", f"#define hashring_module entry_{index}",
                 f"namespace sample_{index} {{", declarations, code, "}"]
    return run_and_get_error(compiler, "-std=c++23", "-fsyntax-only", f"-I{include}", "-xc++", "-",
                             text="\n".join(includes + body))


def check_toml(sample: Sample) -> str:
    if re.search(r"""["':]\.?/\w""", sample.code):
        return run_and_get_error("hashring", "modules", "--module-path", ".",
                                 "--config", "/dev/stdin", text=sample.code)
    missing_settings = [f'{name} = "{value}"\n'
                        for name, value in [("store", "local"), ("keys", "0..9")]
                        if not re.search(rf"^{name} *=", sample.code, re.M)]
    return run_and_get_error("hashring", "run", "--check", "--config", "/dev/stdin",
                             text="".join(missing_settings) + sample.code)


@functools.cache
def get_flags(subcommand: str) -> list[str]:
    result = subprocess.run(["hashring", subcommand, "--help"], capture_output=True, text=True)
    return re.findall(r"--[\w-]+", result.stdout)


def check_sh(sample: Sample) -> str:
    calls = re.findall(r"(?:^|[|;&(] *|bin/)hashring +([a-z]+)([^|;&#\n]*)",
                       sample.code.replace("\\\n", " "), re.M)
    for subcommand, arguments in calls:
        for flag in ["--help", *re.findall(r" (--[\w-]+)", arguments.split(" -- ")[0])]:
            if flag not in get_flags(subcommand):
                return f"`hashring {subcommand}` has no flag {flag}"
    return run_and_get_error("bash", "-e" if sample.directive == "run" else "-n", "-c", sample.code)


def check_python(sample: Sample) -> str:
    try:
        ast.parse(sample.code)
    except SyntaxError as error:
        return str(error)
    return ""


def main(source: str, build: str) -> None:
    for name in [name for name in os.environ if name.startswith("HASHRING_")]:
        del os.environ[name]
    os.environ["PATH"] = f"{build}/bin:{os.environ['PATH']}"
    checks = {"toml": check_toml, "sh": check_sh, "python": check_python}
    samples = [s for s in find_samples(Path(source)) if s.language in ["cpp", *checks]]
    errors = [check_cpp([sample for sample in samples if sample.language == "cpp"],
                        Path(source, "core/include"), os.environ["CXX"])]
    for sample in samples:
        with tempfile.TemporaryDirectory() as temp_directory:
            os.chdir(temp_directory)
            if sample.language in checks and (error := checks[sample.language](sample)):
                errors.append(f"{sample.page}:{sample.line}: {error}")
    print(f"checked {len(samples)} samples")
    sys.exit("\n".join(filter(None, errors)) or not samples)


if __name__ == "__main__":
    main(*sys.argv[1:])
