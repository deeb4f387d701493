"""What reading a script showed. It holds for any job, and is stored with the version."""

from dataclasses import dataclass, field
from typing import Any, Self

from jobs.planning.modes import Mode
from jobs.planning.overrides import SettingsStyle
from jobs.static_analysis.code import Use


@dataclass(frozen=True)
class Finding:
    kind: str
    # error, warning or note. None of them stops a job from being submitted.
    level: str
    file: str
    line: int
    message: str

    @classmethod
    def warning(cls, kind: str, use: Use, message: str) -> Self:
        return cls(kind, "warning", use.path, use.line, message)

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file


@dataclass(frozen=True)
class Option:
    """One of the script's own command-line options."""

    flags: list[str]
    help: str = ""
    default: str = ""
    choices: list[str] = field(default_factory=list)
    required: bool = False

    @property
    def name(self) -> str:
        return max(self.flags, key=len, default="")


@dataclass(frozen=True)
class Size:
    """The size of job that a script's own numbers require. Zero leaves a number free."""

    nodes: int = 0
    node_workers: int = 0
    ranks: int = 0
    reason: str = ""
    # How the script could take any size.
    fix: str = ""


@dataclass(frozen=True)
class Facts:
    # False for code that the portal has not seen, because it is on a cluster.
    read: bool = False
    mode: str = Mode.SINGLE
    mode_reason: str = ""
    # Other JobSpec fields that the script needs: role_flags, flag_names, own_servers, ps, nodes.
    needs: dict[str, Any] = field(default_factory=dict)
    options: list[Option] = field(default_factory=list)
    # Every option is known, and the script refuses any other.
    strict_options: bool = False
    # It reads its role, though it may use no strategy that the check knows.
    knows_its_role: bool = False
    reads_tf_config: bool = False
    findings: list[Finding] = field(default_factory=list)
    # What was changed or left out on the way in.
    notes: list[str] = field(default_factory=list)
    # Of the check that found these.
    revision: int = 1
    # No fault of the script's, and told only to a job whose settings they bear on.
    cautions: list[Finding] = field(default_factory=list)
    # By the names that import them: the one it is written in, and all that it cannot do without.
    framework: str = ""
    packages: list[str] = field(default_factory=list)
    also_runs_in: list[str] = field(default_factory=list)
    # Its framework's, which it could be changed to use.
    other_modes: list[str] = field(default_factory=list)
    starts_its_ranks: bool = False
    # It is a shell script that runs torchrun or the like, which needs nothing of any mode.
    has_a_launcher: bool = False
    size: Size = Size()
    # The name to run it by, if it cannot be run as a file.
    module: str = ""
    # The option through which it must be told its rank on its node.
    rank_flag: str = ""
    settings_style: SettingsStyle = ""

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        options = [Option(**option) for option in stored.get("options", [])]
        findings = {
            name: [Finding(**finding) for finding in stored.get(name, [])]
            for name in ("findings", "cautions")
        }
        size = Size(**stored.get("size", {}))
        return cls(**{**stored, **findings, "options": options, "size": size})

    @property
    def suggested(self) -> dict[str, Any]:
        """JobSpec fields that suit the script."""
        module = {"module": self.module} if self.module else {}
        return {"mode": str(self.mode), **self.needs, **module}

    @property
    def suitable_modes(self) -> tuple[Mode, ...]:
        """Best first. None are known for code that has not been read."""
        modes = dict.fromkeys([self.mode, *self.also_runs_in, *self.other_modes])
        return tuple(map(Mode, modes)) if self.read else ()

    @property
    def flags(self) -> list[str]:
        return [flag for option in self.options for flag in option.flags]
