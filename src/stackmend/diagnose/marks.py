"""What a line says about the course of the work, whatever its cause: it went on, it failed, it finished."""

import re
from enum import Enum, auto

from stackmend.knowledge.rule import phrase_of


class Mark(Enum):
    SUCCEEDED = auto()  # a tool's last word, and a good one
    FAILED = auto()  # a tool's last word, which names no cause
    ABANDONED = auto()  # the same from whatever ran the whole job, so nothing after it makes up for it
    FAILING = auto()  # one step failed; the work may yet go on


_PATTERNS = {
    Mark.SUCCEEDED: (
        r"^Successfully (?:installed|built|tagged|downloaded) ",
        r"^Installed \d+ packages? in ",
        r"^(?:Audited|Checked) \d+ packages? in ",
        r"^Finished processing dependencies for ",
        r"^(?:=+ )?\d+ passed(?:, \d+ (?:skipped|xfailed|xpassed|warnings?|deselected|rerun))* in \d",
        r"^100% tests passed",
        r"^test result: ok",
        r"Build succeeded for (\d+) out of \1\b",
        r"COMPLETED: Installation ended successfully",
        r"^==> \S+ Successfully installed ",
        r"^Transaction finished",
        r"^Executing transaction: .*done$",
        r"^#? *To activate this environment, use",
        r"^Writing lock file",
        r"^Installing the current project: ",
        r"^No dependencies to install or update",
        r"^(?:=> )*naming to \S+",
        r"^(?:=> )*writing image sha256:",
        r"^Finished: SUCCESS",
        r"^Job succeeded",
        r"BUILD SUCCESS",
        r"^Build succeeded\.",
        r" exited with 0\.$(?<=^Done\. Your build exited with 0\.)",
        r"^State: COMPLETED",
        r"Process \d+ exits successfully",
        r"^\[100%\] Built target ",
        r"^Finished \S+ (?:profile )?\[\w+.* target\(s\) in ",
        r"^configure: exit 0",
    ),
    Mark.ABANDONED: (
        r"Process completed with exit code [1-9]",
        r"^ERROR: Job failed",
        r"^Finished: FAILURE",
        r"^Done\. Your build exited with [1-9]",
        r"^Exited with code (?:exit status )?[1-9]",
        r"(?:Bash|Cmd\.exe|PowerShell) exited with code '[1-9]",
        r"^State: (?:FAILED|TIMEOUT|OUT_OF_MEMORY|NODE_FAIL)",
    ),
    Mark.FAILED: (
        r"^(?:ERROR: )+(?:Could not|Failed to) build ",
        r"^(?:error: )?Failed to (?:download and build|build|download|prepare|install|fetch)\b",
        r"^error: (?:metadata-generation-failed|legacy-install-failure|failed-wheel-build-for-install)",
        r"No solution found when resolving",
        r"^ERROR: ResolutionImpossible",
        r"^(?:ERROR: )?Command .*failed with error code ",
        r"^(?:ERROR: )?Command errored out with exit status ",
        r"No matching distribution found for ",
        r"returned a non-zero code: \d",
        r"did not complete successfully: exit code",
        r"failed to solve(?::| with)",
        r"CondaEnvException: Pip failed",
        r"^critical libmamba ",
        r"^ERROR: (?:Installation|Build) of \S+ failed",
        r"FAILED: Installation ended unsuccessfully",
        r"Build succeeded for (\d+) out of (?!\1\b)",
        r"^==> Error: ",
        r"^(?:=+ )?(?:\d+ \w+, )*\d+ failed(?:, \d+ \w+)* in \d",
        r"^(?:=+ )?(?:\d+ \w+, )*\d+ errors?(?:, \d+ \w+)* in \d",
        r"^FAILED \((?:failures|errors)=",
        r"^The following tests FAILED",
        r"^test result: FAILED",
        r"ChildFailedError",
        r"failed \(exitcode: -?\d+\) local_rank",
        r"exits with return code = -?[1-9]",
        r"MPI_ABORT was invoked on rank",
        r"^(?:mpirun|mpiexec|prterun)\S* (?:detected|noticed) that ",
        r"^Primary job +terminated normally, but",
        r"BAD TERMINATION OF ONE OF YOUR",
        r"^srun: error: .*tasks? [\d,-]+: ",
        r"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT",
        r"^-- Configuring incomplete, errors occurred",
        r"^ninja: build stopped",
        r"^(?:Build|BUILD) FAILED",
        r"^FAILED: Build did NOT complete",
        r"^configure: exit [1-9]",
        r"^error: Bad exit status from ",
        r"^dpkg-buildpackage: error",
    ),
    Mark.FAILING: (
        r"^error: subprocess-exited-with-error",
        r" did not run successfully",
        r"^\[end of output\]",
        r"^note: This (?:error originates from|is an issue with)",
        r"Failed building wheel for ",
        r"finished with status 'error'",
        r"^(?:error: )?The build backend returned an error",
        r"^(?:Call to `\S+`|Build backend) failed",
        r"^ERROR Backend subprocess exited",
        r"^(?:error: )?(?:Setup script exited with error: )?[Cc]ommand .* failed with exit (?:status|code)",
        r"^error: Command .*returned non-zero exit status",
        r"^error: `cargo .*` failed with code",
        r"^error: (?:could not compile|aborting due to)",
        r"^\S*make(?:\.exe)?(?:\[\d+\])?: \*\*\* (?!No |missing)(?!.*\(ignored\))",
        r"^FAILED: (?:\[code=\d+\] )?\S+\.\w+",
        r"^collect2(?:\.exe)?: error: ld returned",
        r"error: linker command failed with exit code",
        r"ERROR (?:EasyBuild (?:crashed with|encountered) an error|Shell command failed)",
        r"^Pip subprocess error",
        r"^terminate called ",
        r"^(?:Aborted|Abort trap: 6) ?\(core dumped\)",
        r"^The command .* (?:failed and )?exited with [1-9]",
    ),
}
MARKS_BY_PHRASE: dict[str, list[tuple[Mark, str]]] = {}
for _mark, _patterns in _PATTERNS.items():
    for _pattern in _patterns:
        MARKS_BY_PHRASE.setdefault(phrase_of(_pattern), []).append((_mark, _pattern))

# Work goes on. An error with much of this after it did not stop anything.
PROGRESS = re.compile(
    r"""^(?:Collecting|Downloading|Using\ cached|Requirement\ already|Installing|Building|Compiling|Linking|Unpacking
        |Setting\ up|Created\ wheel|running|copying|creating|building|adding|writing|checking|Checking|Step\ \d+/
        |--\ (?:Looking|Performing|Found|Check|Detecting|Installing|Generating|Configuring\ done))\b
    | ^\[\ *\d+(?:%|/\d+)\] | ^\S*(?:gcc|g\+\+|clang|nvcc|mpicc|gfortran)\ -
    | \b(?:[Ee]poch|[Ss]tep|[Ii]ter|[Ii]teration|[Bb]atch)s?["']?[\s:=\[]+\d | \bloss["']?[\s:=]+\d | \d%\| | \ PASSED""",
    re.VERBOSE,
)
# What a program of the user's own says when it is through. It counts only at the end of the log.
FAREWELL = r"""(?ix)(?<!not\ )(?:\b(?:finished|completed?|done|succeeded|success(?:ful(?:ly)?)?|ok|all\ \w+\ passed)\b
    |\b(?:saved|saving|wrote|written)\b|\b(?:total|elapsed|wall|training)[\ _]?(?:run|clock\ )?time\b|\btrain_runtime
    |exit(?:ed)?\ (?:with\ )?(?:code|status):?\ 0\b|\b(?:final|best|test)\ (?:\w+\ )?(?:acc|loss|score|result))"""
# The line's own level says that it is not an error.
CHATTER = r"""(?x)^(?:(?!(?:[Ee]rror|ERROR|NCCL)\b).){0,160}?(?:\b(?:WARN(?:ING)?|INFO|DEBUG|TRACE)\b|[Ww]arning\ ?[:\]])
    |^\[?[WI](?:\d{4})?\ |^warning\b|^(?:hint|note|help):|^--\ """
# A line that no rule knows, but that calls itself an error.
ALARM = r"""(?x)(?:^|[\s:\[(])(?:ERROR|FATAL|CRITICAL|[Ee]rror|[Ff]atal(?:\ error)?|PANIC)(?:\[\w+\]|\ [A-Z]+\d+)?
        (?::\ *[^\s\d]|\]|!|\ -\ )|\b(?:ERROR|FATAL|CRITICAL)\b|^(?:Error|error|critical|Fatal|E:|[EF]\d{4})\ |^\[[EF]\d*\ """
COMPLAINING = r"""(?x)\b(?:[Ff]ailed|FAILED|[Cc]annot|[Cc]an't|[Cc]ould\ ?(?:not|n't|NOT)|[Uu]nable\ to|not\ found|No\ such|denied|[Aa]bort(?:ed|ing)
        |not\ (?:supported|installed|available)|[Uu]nsupported|is\ required|[Ii]nvalid|must\ be)\b"""
ALARM_PHRASES = ("ERROR", "error:", "Error:", "FATAL", "Traceback (most recent call last)")
