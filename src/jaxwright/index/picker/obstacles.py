"""What each rule of catalog.fit says of each wheel, for every choice that the page offers."""

from collections.abc import Callable, Hashable
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxwright.catalog.candidate import Candidate
from jaxwright.catalog.fit import RULES, Obstacle, Subject, Verdict, newer_gpu_reports
from jaxwright.catalog.machine import Machine
from jaxwright.index.picker.form import Form, gpu_options
from jaxwright.index.picker.grouping import RELEASE, grouped

# In a sentence, where the script puts each wheel's own.
_WHEEL_NAME = "<wheel>"


class Sentence(Struct, frozen=True):
    why: str
    change: str
    # Or else it is only a doubt.
    blocks: bool


class Table(Struct, rename="camel"):
    subject: str
    # The values of these fields, with spaces between, are the key of a row.
    fields: list[str]
    group_of_wheel: list[int]
    # For each group, the number of a sentence. A choice to which the rule never objects has no row.
    rows: dict[str, list[int]]


class Obstacles(Struct):
    # The first is None, for no obstacle.
    sentences: list[Sentence | None]
    tables: list[Table]


def of(wheels: list[Candidate], form: Form) -> Obstacles:
    numbers: dict[Sentence | None, int] = {None: 0}

    def table(
        subject: Subject, fields: list[str], reads: Callable[[Candidate], Hashable], machines: dict[str, Machine]
    ) -> Table:
        """`reads` gives all of a wheel that the rule looks at."""
        groups = grouped(wheels, reads)
        samples = [replace(sample, name=_WHEEL_NAME) for sample in groups.samples]
        rows = {}
        for key, machine in machines.items():
            sentences = [_sentence(RULES[subject](sample, machine), sample) for sample in samples]
            if any(sentences):
                rows[key] = [numbers.setdefault(sentence, len(numbers)) for sentence in sentences]
        return Table(subject.name, fields, groups.of_wheel, rows)

    # A row for each release would make the table grow as the square of their number.
    other_release = {"other": Machine(releases=SpecifierSet("<0"))}
    platforms = {platform: Machine(platform=platform) for platform in form.platforms}
    pythons = {python: Machine(python=Version(python)) for python in form.pythons}
    cudas = {cuda: Machine(cuda=Version(cuda)) for cuda in form.cudas}
    cudnns = {cudnn: Machine(cudnn=Version(cudnn)) for cudnn in form.cudnns}
    gpus = {"": Machine()} | {code: Machine(gpu=gpu) for code, gpu in gpu_options(form).items()}
    processors = {features: Machine(cpu_features=features) for features in form.processors}
    tables = [
        table(Subject.RELEASE, ["release"], attrgetter("release"), other_release),
        table(Subject.PLATFORM, ["platform"], attrgetter("platform"), platforms),
        table(Subject.PYTHON, ["python"], attrgetter("pythons"), pythons),
        table(Subject.CUDA, ["cuda"], attrgetter("accelerator"), cudas),
        table(Subject.CUDNN, ["cudnn"], attrgetter("accelerator"), cudnns),
        table(Subject.GPU, ["gpu"], _what_a_gpu_meets, gpus),
        table(Subject.DRIVER, ["platform", "driver"], attrgetter("accelerator", "platform"), _drivers(form)),
        table(Subject.PROCESSOR, ["processor"], attrgetter("cpu_features", "platform"), processors),
    ]
    return Obstacles(list(numbers), tables)


def _drivers(form: Form) -> dict[str, Machine]:
    machines = {}
    for platform in ("", *form.platforms):
        for step in form.driver_steps:
            machines[f"{platform} {step}"] = Machine(platform=platform or None, driver=Version(step))
    return machines


def _what_a_gpu_meets(wheel: Candidate) -> Hashable:
    """Most releases of jaxlib are alike to a GPU. Another project's version might pass for other words."""
    age = newer_gpu_reports(wheel.release) if wheel.is_jax else wheel.release
    return wheel.accelerator, wheel.gpu_code, wheel.is_plugin, age


def _sentence(obstacle: Obstacle | None, sample: Candidate) -> Sentence | None:
    if not obstacle:
        return None
    why, change = obstacle.why, obstacle.change
    if obstacle.subject in (Subject.RELEASE, Subject.GPU):
        release = str(sample.release)
        why, change = why.replace(release, RELEASE), change.replace(release, RELEASE)
    return Sentence(why, change, obstacle.verdict is Verdict.NO)
