"""Sentence embeddings of the R8 news articles, by all-MiniLM-L6-v2. They are kept in build/."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import DATA

MODEL = "Xenova/all-MiniLM-L6-v2"  # The ONNX export of sentence-transformers' model.
KEPT = Path(__file__).parents[1] / "build" / "r8-embeddings.npy"
_TOKENS, _BATCH, _TEST_ROWS = 64, 32, 1000


def r8():
    """Unit vectors of 384 float32 features, from each article's first 64 tokens."""
    train, test = (
        pd.read_csv(DATA / "text" / f"r8_{part}.tsv.xz", sep="\t", names=["topic", "text"])
        for part in ("train", "test")
    )
    articles = pd.concat([train, test[:_TEST_ROWS]])
    if not KEPT.exists():
        KEPT.parent.mkdir(exist_ok=True)
        np.save(KEPT, embed(articles.text.tolist()))
    X, y, n = np.load(KEPT), pd.factorize(articles.topic)[0].astype(float), len(train)
    return X[:n], y[:n], X[n:], y[n:]


def embed(texts):
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Padding, Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    options = {"padding": Padding(), "truncation": Truncation(_TOKENS)}
    network = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    order, vectors = np.argsort([len(text) for text in texts]), np.empty((len(texts), 384), "f4")
    for batch in np.array_split(order, len(texts) // _BATCH):
        encoded = tokenizer.encode_batch([texts[index] for index in batch], **options)
        ids, mask = np.array([[each.ids, each.attention_mask] for each in encoded]).swapaxes(0, 1)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        vectors[batch] = (network.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
