"""DeepYY1 as a plain script: `baseline_deepyy1.py TRAIN.tsv TEST.tsv FOLDS EPOCHS` prints its AUCs.

Word vectors are learned once, from the distinct training anchors, and every fold shares them.
"""

import sys

import keras
import numpy as np
import pandas as pd
from gensim.models import Word2Vec
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

K = 6


def split_words(text):
    text = text.upper()
    return [sys.intern(text[i : i + K]) for i in range(len(text) - K + 1)]


def encode_pairs(table, vectors):
    def compute_mean_vector(text):
        return vectors.vectors[
            [i for i in map(vectors.key_to_index.get, split_words(text)) if i is not None]
        ].mean(0)

    return np.hstack(
        [np.array([compute_mean_vector(text) for text in table[side]]) for side in ("seq1", "seq2")]
    )


def compute_held_out_auc(x, y, test_x, test_y):
    layers = keras.layers
    network = keras.Sequential(
        [
            keras.Input((x.shape[1], 1)),
            layers.Conv1D(32, 3, activation="relu"),
            layers.MaxPool1D(2),
            layers.Flatten(),
            layers.Dropout(0.5),
            *(layers.Dense(units, activation="relu") for units in (32, 16, 8)),
            layers.Dense(1, activation="sigmoid"),
        ]
    )
    network.compile("rmsprop", "binary_crossentropy")
    scaler = StandardScaler().fit(x)
    network.fit(scaler.transform(x)[..., None], y, batch_size=32, epochs=20, verbose=0)
    return roc_auc_score(test_y, np.asarray(network(scaler.transform(test_x)[..., None]))[:, 0])


def main(train, test, folds, epochs):
    keras.utils.set_random_seed(0)
    train = pd.read_table(train)
    test = pd.read_table(test)
    text = [split_words(anchor) for anchor in pd.concat([train["seq1"], train["seq2"]]).unique()]
    vectors = Word2Vec(text, vector_size=100, window=20, min_count=1, epochs=int(epochs), workers=1).wv
    x = encode_pairs(train, vectors)
    y = train["label"].to_numpy()
    splits = StratifiedKFold(int(folds), shuffle=True, random_state=0).split(x, y)
    print("word2vec-cnn random", np.mean([compute_held_out_auc(x[a], y[a], x[b], y[b]) for a, b in splits]))
    print("word2vec-cnn test", compute_held_out_auc(x, y, encode_pairs(test, vectors), test["label"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
