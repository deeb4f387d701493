"""Workers in step, with MultiWorkerMirroredStrategy: they learn the surface z = sin(3x) * y.

Every worker runs this script, and finds the others in TF_CONFIG. The loop is written out because
Keras 3's fit() fails with more than one worker. With legacy Keras, fit() works too.
"""

import argparse
import os

import numpy as np
import tensorflow as tf

parser = argparse.ArgumentParser(description="Fit a surface on several workers.")
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--steps", type=int, default=100, help="steps in an epoch")
parser.add_argument("--batch-size", type=int, default=32, help="for each GPU, or worker if none")
parser.add_argument("--learning-rate", type=float, default=0.01)
args = parser.parse_args()

# The strategy must be made before any other TensorFlow operation.
strategy = tf.distribute.MultiWorkerMirroredStrategy()
print(f"Training on {strategy.num_replicas_in_sync} replicas.")


def build_model():
    return tf.keras.Sequential(
        [
            tf.keras.Input((2,)),
            tf.keras.layers.Dense(32, activation="relu"),
            tf.keras.layers.Dense(32, activation="relu"),
            tf.keras.layers.Dense(1),
        ]
    )


with strategy.scope():  # Every worker holds a copy of the variables made here.
    model = build_model()
    optimizer = tf.keras.optimizers.Adam(args.learning_rate)


def make_batches(context):
    """Each worker gets points of its own."""
    random = np.random.RandomState(context.input_pipeline_id)
    points = random.uniform(-1, 1, (4096, 2)).astype("float32")
    heights = np.sin(3 * points[:, 0]) * points[:, 1]
    return tf.data.Dataset.from_tensor_slices((points, heights)).repeat().batch(args.batch_size)


def learn(points, heights):
    with tf.GradientTape() as tape:
        errors = model(points, training=True)[:, 0] - heights
        loss = tf.nn.compute_average_loss(tf.square(errors))
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))  # Sums over all workers.
    return loss


@tf.function
def train_step(batches):
    return strategy.reduce("SUM", strategy.run(learn, args=next(batches)), axis=None)


batches = iter(strategy.distribute_datasets_from_function(make_batches))
for epoch in range(1, args.epochs + 1):
    print(f"Epoch {epoch}/{args.epochs}")
    # Every worker must take the same number of steps, or the others wait for it.
    losses = [train_step(batches) for _ in range(args.steps)]
    print(f"loss: {np.mean(losses):.5f}")

weights = model.get_weights()
if strategy.cluster_resolver.task_id == 0:  # The copies are equal, so one worker saves.
    trained = build_model()
    trained.set_weights(weights)
    trained.save(os.path.join(os.environ["MUSTER_OUTPUT_DIR"], "model.keras"))
