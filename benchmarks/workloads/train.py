"""Parameter-server training of a small network, for `sys.argv[1]` steps after the first."""

import sys
import time

import tensorflow as tf

steps = int(sys.argv[1])
strategy = tf.distribute.ParameterServerStrategy(
    tf.distribute.cluster_resolver.TFConfigClusterResolver()
)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
with strategy.scope():
    layers = [tf.keras.layers.Dense(64, activation="relu"), tf.keras.layers.Dense(10)]
    model = tf.keras.Sequential([tf.keras.Input([784]), *layers])
    optimizer = tf.keras.optimizers.SGD(0.05)


def learn():
    images = tf.random.normal([64, 784])
    labels = tf.argmax(images[:, :10], axis=1)
    with tf.GradientTape() as tape:
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(images))
        loss = tf.nn.compute_average_loss(losses)
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
    return loss


@tf.function
def train_step():
    return strategy.reduce("SUM", strategy.run(learn), axis=None)


def train(count, step):
    *_, last = [coordinator.schedule(train_step) for _ in range(count)]
    coordinator.join()
    print(f"step {step} loss: {last.fetch():.4f} at {time.time()}")


train(1, step=0)
for step in range(100, steps + 1, 100):
    train(100, step)
print(f"exiting at {time.time()}")
