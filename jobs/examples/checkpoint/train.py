"""A script that can be resumed: it saves after every epoch, and starts from its last save.

MUSTER_OUTPUT_DIR is the same folder in every attempt of a job. Cancel this job, or let it reach
its time limit, and then press Resume.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

parser = argparse.ArgumentParser(description="Fit a curve, with a checkpoint every epoch.")
parser.add_argument("--epochs", type=int, default=20)
parser.add_argument("--pause", type=float, default=0, help="seconds to wait between epochs")
args = parser.parse_args()

output = Path(os.environ["MUSTER_OUTPUT_DIR"])


def checkpoints():
    return sorted(output.glob("epoch-*.keras"))


def save(epoch, _logs):
    # Save under another name first: the job may be killed half-way through writing.
    model.save(str(output / "unfinished.keras"))
    (output / "unfinished.keras").replace(output / f"epoch-{epoch + 1:06}.keras")
    for old in checkpoints()[:-2]:
        old.unlink()
    print(f"Saved epoch {epoch + 1}.")
    if epoch + 1 < args.epochs:
        time.sleep(args.pause)


if checkpoints():
    latest = checkpoints()[-1]
    model = tf.keras.models.load_model(str(latest))  # The optimizer's state comes with it.
    epochs_done = int(latest.stem.split("-")[1])
    print(f"Resuming after epoch {epochs_done}.")
else:
    model = tf.keras.Sequential(
        [
            tf.keras.Input((1,)),
            tf.keras.layers.Dense(32, activation="tanh"),
            tf.keras.layers.Dense(1),
        ]
    )
    model.compile(optimizer=tf.keras.optimizers.Adam(0.01), loss="mse")
    epochs_done = 0
    print("There is no checkpoint yet, so training starts from the beginning.")

inputs = np.random.uniform(-3, 3, (1024, 1))
model.fit(
    inputs,
    np.sin(inputs),
    initial_epoch=epochs_done,
    epochs=args.epochs,
    callbacks=[tf.keras.callbacks.LambdaCallback(on_epoch_end=save)],
    verbose=2,
)
