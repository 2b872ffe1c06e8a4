"""Checks what the installed shared objects export, and what loading the library does."""

import re
import sys

from installed_prefix import InstalledPrefixTest, run_command, run_tests

# All libraries that are loaded with dlopen share a reserve of about 1,600 bytes of static TLS.
MAX_TLS_BYTES = 512


def list_exported_symbols(path):
    output = run_command("nm", "--dynamic", "--defined-only", "--demangle", path)
    return [line.split(maxsplit=2)[2] for line in output.splitlines()]


def find_public_names(include_directory):
    """Maps each exported class to its body, and each exported function to an empty string."""
    text = "".join(path.read_text() for path in include_directory.glob("hashring/*.h"))
    text = re.sub(r"//.*", "", text)
    classes = re.findall(r"^(?:class|struct) .*?HASHRING_EXPORT (\w+)((?s:.*?))^};", text, re.M)
    functions = re.findall(r"HASHRING_EXPORT [\w:]+ (\w+)\(", text)
    return dict(classes) | dict.fromkeys(functions, "")


def is_public_symbol(symbol, public_names):
    match = re.fullmatch(
        r"(?:(?:typeinfo|typeinfo name|vtable) for )?"
        r"hashring::(\w+)(?:::~?(\w+))?(?:\[abi:cxx11\])?(?:\(.*\)(?: const)?)?", symbol)
    return (match is not None and match[1] in public_names
            and (not match[2] or re.search(rf"\b{match[2]}\b", public_names[match[1]])))


class LibraryTest(InstalledPrefixTest):
    def setUp(self):
        self.library = next(self.prefix.glob("lib*/**/libhashring.so"))

    def load_library_and_evaluate(self, expression):
        """Evaluates `expression` in a new Python process, which has no C++ runtime of its own."""
        return run_command(
            sys.executable, "-c",
            f"import ctypes, signal, sys; ctypes.CDLL(sys.argv[1]); print({expression})",
            self.library)

    def test_exports_only_public_symbols(self):
        public_names = find_public_names(self.prefix / "include")
        symbols = list_exported_symbols(self.library)
        self.assertIn("hashring::Node::stop()", symbols)
        self.assertEqual([name for name in symbols if not is_public_symbol(name, public_names)], [])

    def test_modules_export_only_their_entry_function(self):
        modules = list(self.library.parent.glob("hashring/*.so"))
        self.assertNotEqual(modules, [])
        for module in modules:
            self.assertEqual(list_exported_symbols(module), ["hashring_module"], module.name)

    def test_dlopen_leaves_signal_mask_unchanged(self):
        mask = self.load_library_and_evaluate("signal.pthread_sigmask(signal.SIG_BLOCK, [])")
        self.assertEqual(mask, "set()\n")

    def test_dlopen_loads_bundled_runtime_and_not_poco(self):
        mappings = self.load_library_and_evaluate("open('/proc/self/maps').read()")
        self.assertNotIn("Poco", mappings)
        # The prefix has no runtime if the compiler is the distribution's.
        for runtime_library in self.library.parent.glob("hashring/runtime/*"):
            self.assertIn(str(runtime_library), mappings)

    def test_static_tls_fits_dlopen_reserve(self):
        segments = run_command("readelf", "--program-headers", "--wide", self.library)
        memory_size = int(re.search(r"TLS(?: +\S+){4} +(\S+)", segments)[1], 16)
        self.assertLessEqual(memory_size, MAX_TLS_BYTES)


if __name__ == "__main__":
    run_tests()
