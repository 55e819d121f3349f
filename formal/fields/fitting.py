"""`formal.fit`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from formal.fields.datasets import Examples, read_examples
from formal.fields.encoders import Source
from formal.fields.inference import open_source
from formal.fields.lexicon import Lexicon
from formal.fields.model import Fitted
from formal.fields.training import Epoch, Settings, prepare, train
from formal.runtime.errors import InputError, Place
from formal.runtime.extras import extra
from formal.runtime.files import keep_inputs


def examples_of(data: str | Path | Examples, task: str | None = None, target: str | None = None) -> Examples:
    return data if isinstance(data, Examples) else read_examples(data, task, target)


def fit(
    data: str | Path | Examples,
    output: str | Path | None = None,
    *,
    validation: str | Path | Examples | None = None,
    task: str | None = None,
    target: str | None = None,
    model: str | Source | None = None,
    lexicon: str | Path | Lexicon | None = None,
    report: Callable[[Epoch], None] | None = None,
    **settings: Any,
) -> Fitted:
    """Trains a field model, with the options of `formal fit`; those not listed here are the fields of `Settings`.

    With `output` it saves the model there, and keeps a checkpoint beside it from which the same call resumes.
    """
    options, checkpoint = Settings(**settings), Path(f"{output}.checkpoint") if output else None
    if output:
        _check_output(Path(output), [path for path in (data, validation, lexicon) if isinstance(path, str | Path)])
    training = examples_of(data, task, target)
    held = None if validation is None else examples_of(validation, training.task, target)
    with extra("torch"):
        import torch  # noqa: F401  (before the slow encoding)
    fitted = train(prepare(open_source(model, lexicon), training, held, options), options, checkpoint, report)
    if output and checkpoint:
        fitted.save(output)
        checkpoint.unlink()
    return fitted


def _check_output(output: Path, inputs: list[str | Path]) -> None:
    if output.is_dir() or not output.resolve().parent.is_dir():
        raise InputError("cannot write the model there", "Name a file in a folder that exists.", Place(str(output)))
    keep_inputs([output], inputs)
