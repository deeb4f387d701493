"""An image classifier, trained with ParameterServerStrategy.

Only the chief runs this script. Muster starts a stock server on each worker and ps, and describes
them in TF_CONFIG. The loop is written out because Keras 3's fit() does not work with this strategy.
"""

import argparse
import gzip
import os
import pickle
from pathlib import Path

import numpy as np
import tensorflow as tf

parser = argparse.ArgumentParser(description="Train an image classifier on parameter servers.")
parser.add_argument("--data", help="a folder of Fashion-MNIST or CIFAR-10 files")
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--steps", type=int, default=100, help="steps in an epoch")
parser.add_argument("--batch-size", type=int, default=64)
parser.add_argument("--learning-rate", type=float, default=0.1)


def generated_images(count):
    """Ten fixed patterns, each buried in noise."""
    patterns = np.random.RandomState(0).normal(128, 16, (10, 7, 7, 1)).repeat(4, 1).repeat(4, 2)
    labels = np.random.randint(10, size=count)
    images = patterns[labels] + np.random.normal(0, 80, (count, 28, 28, 1))
    return images.clip(0, 255).astype("uint8"), labels


def read_fashion_mnist(folder, part):
    def read(kind, header):
        path = next(folder.glob(f"{part}-{kind}-*ubyte*"))
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return np.frombuffer(content, "uint8", offset=header)

    return read("images", 16).reshape(-1, 28, 28, 1), read("labels", 8).astype("int64")


def read_cifar(folder, pattern):
    def read(path):
        if path.suffix == ".bin":
            return np.fromfile(path, "uint8").reshape(-1, 3073)
        batch = pickle.loads(path.read_bytes(), encoding="latin1")
        return np.column_stack([np.uint8(batch["labels"]), batch["data"]])

    rows = np.concatenate([read(path) for path in sorted(folder.glob(pattern))])
    return rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), rows[:, 0].astype("int64")


def load(data):
    if not data:
        print("No --data was given, so this run uses generated images.")
        return generated_images(10000), generated_images(1000)
    folder = Path(data).expanduser()
    if any(folder.glob("train-images-*ubyte*")):
        print(f"Reading Fashion-MNIST from {folder}.")
        return read_fashion_mnist(folder, "train"), read_fashion_mnist(folder, "t10k")
    if any(folder.glob("data_batch_*")):
        print(f"Reading CIFAR-10 from {folder}.")
        return read_cifar(folder, "data_batch_*"), read_cifar(folder, "test_batch*")
    raise FileNotFoundError(f"{folder} has no train-images-idx3-ubyte.gz and no data_batch_1.")


def build_model(shape):
    return tf.keras.Sequential(
        [
            tf.keras.Input(shape),
            tf.keras.layers.Rescaling(1 / 128, offset=-1),
            tf.keras.layers.Conv2D(16, 5, strides=2, activation="relu"),
            tf.keras.layers.MaxPooling2D(),
            tf.keras.layers.Flatten(),
            tf.keras.layers.Dense(64, activation="relu"),
            tf.keras.layers.Dense(10),
        ]
    )


args = parser.parse_args()
(train_images, train_labels), (test_images, test_labels) = load(args.data)

strategy = tf.distribute.ParameterServerStrategy(
    tf.distribute.cluster_resolver.TFConfigClusterResolver()
)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)

with strategy.scope():  # Variables made here live on the parameter servers.
    model = build_model(train_images.shape[1:])
    optimizer = tf.keras.optimizers.SGD(args.learning_rate)


def make_batches(context):
    """Each worker shuffles the images for itself, and splits a batch between its GPUs."""
    images = tf.data.Dataset.from_tensor_slices((train_images, train_labels))
    return images.shuffle(60000).repeat().batch(context.get_per_replica_batch_size(args.batch_size))


def learn(images, labels):
    with tf.GradientTape() as tape:
        logits = model(tf.cast(images, tf.float32), training=True)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
        loss = tf.nn.compute_average_loss(losses)
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))
    return loss


@tf.function
def train_step(batches):
    return strategy.reduce("SUM", strategy.run(learn, args=next(batches)), axis=None)


@tf.function
def worker_batches():
    return strategy.distribute_datasets_from_function(make_batches)


batches = iter(coordinator.create_per_worker_dataset(worker_batches))
local_model = build_model(train_images.shape[1:])  # The chief's own copy, to test and to save.

for epoch in range(1, args.epochs + 1):
    print(f"Epoch {epoch}/{args.epochs}")
    optimizer.learning_rate.assign(args.learning_rate * (1 - (epoch - 1) / args.epochs))
    # Each step goes to whichever worker is free.
    steps = [coordinator.schedule(train_step, args=(batches,)) for _ in range(args.steps)]
    coordinator.join()
    local_model.set_weights(model.get_weights())
    guesses = local_model.predict(test_images, batch_size=500, verbose=0).argmax(axis=1)
    loss, accuracy = np.mean(coordinator.fetch(steps)), np.mean(guesses == test_labels)
    print(f"loss: {loss:.4f} - test_accuracy: {accuracy:.4f}")

local_model.save(os.path.join(os.environ["MUSTER_OUTPUT_DIR"], "model.keras"))
