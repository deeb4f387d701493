"""An ordinary Keras script: it learns which of three spirals a point lies on.

Nothing here is special to Muster but MUSTER_OUTPUT_DIR, the folder for results.
"""

import argparse
import os

import numpy as np
import tensorflow as tf

parser = argparse.ArgumentParser(description="Tell three spirals apart.")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--learning-rate", type=float, default=0.01)
args = parser.parse_args()


def spirals(count):
    labels = np.random.randint(3, size=count)
    radius = np.random.uniform(0.1, 1, count)
    angle = 6 * radius + labels * 2 * np.pi / 3 + np.random.normal(0, 0.35, count)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), labels


model = tf.keras.Sequential(
    [
        tf.keras.Input((2,)),
        tf.keras.layers.Dense(64, activation="relu"),
        tf.keras.layers.Dense(64, activation="relu"),
        tf.keras.layers.Dense(3, activation="softmax"),
    ]
)
model.compile(
    optimizer=tf.keras.optimizers.Adam(args.learning_rate),
    loss="sparse_categorical_crossentropy",
    metrics=["accuracy"],
)

points, labels = spirals(4000)
model.fit(points, labels, batch_size=64, epochs=args.epochs, validation_split=0.2)

_, accuracy = model.evaluate(*spirals(1000), verbose=0)
print(f"test_accuracy: {accuracy:.4f}")
model.save(os.path.join(os.environ.get("MUSTER_OUTPUT_DIR", "."), "model.keras"))
