"""The small local models that compare meanings, and where they come from."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from signoff.tools.files import write_whole

SETTING = "SIGNOFF_ENCODER"
REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
WEIGHTS = ("tokenizer.json", "model.safetensors", "config.json")
"""The files of the two models that are converted here."""
MAX_TOKENS = 256
HUB_SECONDS = 8
THREADS = min(os.cpu_count() or 1, 4)
_LEXICAL = "Ranking by words alone"

Vectors = NDArray[np.float32]
_loading = threading.Lock()


class Encoder:
    """One BERT model. Threads may share it. Only the first `MAX_TOKENS` word pieces of a text count."""

    def __init__(self, tokenizer: Path, model: Path) -> None:
        import onnxruntime  # type: ignore[import-untyped, unused-ignore]
        from tokenizers import Tokenizer, Truncation

        words = Tokenizer.from_file(str(tokenizer))
        words.padding, words.truncation = None, Truncation(MAX_TOKENS)
        self._tokenizer = words.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers bring their own threads
        options.log_severity_level = 4  # a failure is raised, so it need not be printed as well
        self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._output = lru_cache(maxsize=10_000)(self._run)

    def encode(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each text. The dot product of two says how alike their texts are."""
        # One at a time: the model quantizes per batch, so in a batch a vector would depend on its neighbours.
        return np.array([self._output(text) for text in texts or [""]], np.float32)[: len(texts)]

    def likeness(self, text: str, others: Sequence[str]) -> Vectors:
        """The cosine between a text and each of the others."""
        return self.encode(others) @ self._output(text)

    def relevance(self, question: str, passages: Sequence[str]) -> Vectors:
        """The reranker's log-odds that each passage answers the question."""
        with ThreadPoolExecutor(THREADS) as pool:
            return np.array([output[0] for output in pool.map(partial(self._output, question), passages)], np.float32)

    def _run(self, *texts: str) -> Vectors:
        clean = [text.encode(errors="replace").decode() for text in texts]
        tokens = self._tokenizer.encode(clean if len(clean) > 1 else clean[0])
        given = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        output: Vectors = self._session.run(None, {name: np.array([given[name]], np.int64) for name in self._inputs})[0]
        if output.ndim == 2:
            return output.ravel()
        mean: Vectors = output[0].mean(axis=0)
        return mean / np.linalg.norm(mean)


def load_encoder(repository: str = REPOSITORY) -> tuple[Encoder | None, str | None]:
    """The model, or else a notice for the user that says why there is none. It is loaded once in a process."""
    with _loading:
        return _load(repository, setting())


def fetch_english() -> str | None:
    """Download the two English models if need be, without loading them. Returns why they cannot be had."""
    with _loading:
        return _fetch(REPOSITORY, setting())[1] or _fetch(RERANKER, setting())[1]


def setting() -> str:
    return os.environ.get(SETTING, "").strip()


@cache
def _load(repository: str, setting: str) -> tuple[Encoder | None, str | None]:
    files, notice = _fetch(repository, setting)
    try:
        return files and Encoder(*files), notice
    except Exception as error:  # the tokenizer and onnxruntime share no narrower base class
        return None, _notice(repository, setting, error)


@cache
def _fetch(repository: str, setting: str) -> tuple[tuple[Path, Path] | None, str | None]:
    """The tokenizer and the ONNX graph, or else a notice."""
    for opt_out in ("HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY"):  # both libraries report usage by default
        os.environ.setdefault(opt_out, "1")
    if setting.lower() == "off":
        return None, f"{_LEXICAL}: {SETTING} is off."
    inner, names = _layout(repository)
    try:
        if setting:
            tokenizer, *model = _in_folder(Path(setting, inner).expanduser(), names)
        else:
            tokenizer, *model = (_from_hub(repository, name) for name in names)
        return (tokenizer, _converted(inner, *model) if inner else model[0]), None
    except Exception as error:  # nor do the hub client and safetensors
        return None, _notice(repository, setting, error)


def _layout(repository: str) -> tuple[str, Sequence[str]]:
    """Its place in the user's folder of models, and its files."""
    return ("", FILES) if repository == REPOSITORY else (repository.partition("/")[2], WEIGHTS)


def _notice(repository: str, setting: str, error: Exception) -> str:
    cause = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
    inner, names = _layout(repository)
    return (
        f"{_LEXICAL}: the local model could not be loaded from {setting or 'the Hugging Face hub'} ({cause}). "
        f"Set {SETTING} to a folder that holds {' and '.join(Path(inner, name).as_posix() for name in names)} "
        f"from {repository}, or to 'off'."
    )


def _in_folder(folder: Path, names: Sequence[str]) -> list[Path]:
    """The model's files, laid out as on the hub or side by side."""
    paths = [folder / name if (folder / name).is_file() else folder / Path(name).name for name in names]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise FileNotFoundError(f"no {' or '.join(missing)} there")
    return paths


def _from_hub(repository: str, name: str) -> Path:
    from huggingface_hub import try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, name), str):
        return Path(cached)
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    # A download retries a silent hub for minutes, so first ask once whether it answers at all.
    get_hf_file_metadata(hf_hub_url(repository, name), timeout=HUB_SECONDS)
    return Path(hf_hub_download(repository, name))


def _converted(name: str, weights: Path, config: Path) -> Path:
    """The weights as an ONNX graph, which is made once and kept beside the hub's cache."""
    from huggingface_hub import cached_assets_path

    stamp = weights.stat()
    path = cached_assets_path("signoff", name) / f"{stamp.st_size}-{int(stamp.st_mtime)}.onnx"
    if not path.is_file():
        from signoff.tools.retrieval.bert import to_onnx

        write_whole(path, to_onnx(weights, config))
    return path
