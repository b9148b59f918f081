"""Import modules and look up dotted names, going on past those that fail.

Arguments: a JSON file of jobs, a file for the results, and the seconds allowed for each job. A job is a module, a
dotted name, the keywords that it is called with, and the file and line that a traceback should show.
"""

import faulthandler
import gc
import json
import os
import sys
import traceback
import types
import warnings

VAR_KEYWORD = 0x08  # in a code object's flags


class Failed:
    """Raises again the error of a package that failed: a second try would trip over what the first left behind."""

    def __init__(self) -> None:
        self.errors = {}  # type: dict[str, BaseException]
        # The top-level names that were looked for, found or not.
        self.sought = []  # type: list[str]

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if "." not in name:
            self.sought.append(name)
        if name in self.errors:
            raise self.errors[name]

    def find_module(self, name: str, path: object = None) -> None:
        """Old libraries call this on every finder."""


class Job:
    def __init__(self, module: str, name: str, keywords: "list[str]", file: str, line: int) -> None:
        self.module, self.name, self.keywords, self.file, self.line = module, name, keywords, file, line
        self.reached = ""  # the part of the name that is being tried
        self.keyword = None  # type: str | None
        self.importing = True

    def run(self, statement: str, **names: object) -> "dict[str, object]":
        """Run a statement as if it stood on the user's line."""
        names["__name__"] = "__main__"
        exec(compile("\n" * (self.line - 1) + statement, self.file, "exec"), names)
        return names

    def check(self) -> None:
        parts, depth = self.name.split("."), self.module.count(".") + 1
        for length in range(1, depth + 1):
            self.reached = ".".join(parts[:length])
            self.run("import " + self.reached)
        found = sys.modules[self.module]  # type: object
        self.importing = False
        for part in parts[depth:]:
            if not isinstance(found, (types.ModuleType, type)):
                return  # an instance gains attributes as the program runs
            self.reached += "." + part
            found = self.attribute(found, part)
        self.check_keywords(found)

    def attribute(self, owner: object, part: str) -> object:
        try:
            return self.run("found = owner." + part, owner=owner)["found"]
        except AttributeError:
            if isinstance(owner, type):
                raise
            # The name may be a submodule, which any other file could have imported.
            try:
                self.run("import " + self.reached)
                return sys.modules[self.reached]
            except ImportError as error:
                if not (self.reached + ".").startswith(str(error.name) + "."):
                    self.importing = True
                    raise error from None
            raise

    def check_keywords(self, found: object) -> None:
        function = function_behind(found)
        if not self.keywords or function is None or function.__code__.co_flags & VAR_KEYWORD:
            return
        code = function.__code__
        for keyword in self.keywords:
            if keyword not in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
                self.keyword = keyword
                # Python refuses the keyword before the function's first line.
                self.run("function(**keywords)", function=function, keywords={keyword: None})


def function_behind(found: object) -> "types.FunctionType | None":
    """Find the Python function that a call certainly reaches with its keywords."""
    if isinstance(found, type):
        is_plain = type(found).__call__ is type.__call__ and found.__new__ is object.__new__  # type: ignore[comparison-overlap]
        found = found.__init__ if is_plain else None  # type: ignore[misc]
    if isinstance(found, types.MethodType):
        found = found.__func__
    return found if isinstance(found, types.FunctionType) else None


def formatted(error: BaseException) -> str:
    """Format a traceback without this file's frames."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    before = ""
    if cause is not None and cause is not error:
        before = "".join(traceback.format_exception(type(cause), cause, cause.__traceback__))
        before += "\nDuring handling of the above exception, another exception occurred:\n\n"
    lines = traceback.format_list(frames) + traceback.format_exception_only(type(error), error)
    return before + "Traceback (most recent call last):\n" + "".join(lines)


def outcome_of(job: Job, failed: Failed) -> "dict[str, object]":
    try:
        job.check()
    except BaseException as error:
        if all(frame.filename == __file__ for frame in traceback.extract_tb(error.__traceback__)):
            return {}  # our own trouble with an odd name or object, which says nothing of the package
        is_absent = isinstance(error, ImportError) and (job.reached + ".").startswith(str(error.name) + ".")
        if job.importing:
            kind = "module" if is_absent and str(error).startswith("No module named") else "broken"
            if kind == "broken":
                failed.errors.setdefault(job.reached, error)
        elif job.keyword:
            kind = "keyword"
        elif isinstance(error, AttributeError):
            kind = "name"
        else:
            kind = "broken"  # a lazy module that imports when it is asked for a name
        return {"kind": kind, "name": job.reached, "keyword": job.keyword, "log": formatted(error)}
    return {}


def main() -> None:
    with open(sys.argv[1]) as file:
        jobs = [Job(*fields) for fields in json.load(file)]
    results, seconds = open(sys.argv[2], "a"), float(sys.argv[3])  # noqa: SIM115
    del sys.argv[1:]  # some modules parse the command line when imported
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(os.path.realpath(__file__))]
    failed = Failed()
    sys.meta_path.insert(0, failed)
    faulthandler.enable()
    warnings.simplefilter("ignore")
    gc.set_threshold(100000)  # importing makes many objects and little garbage
    results.write("{}\n")  # whatever ends this process from here on is a job's doing
    results.flush()
    for job in jobs:
        faulthandler.dump_traceback_later(seconds, exit=True)
        outcome = outcome_of(job, failed)
        results.write(json.dumps(dict(outcome, sought=failed.sought)) + "\n")
        del failed.sought[:]
        results.flush()
    sys.stderr.flush()
    os._exit(0)  # threads that an import started must not keep us waiting


main()
