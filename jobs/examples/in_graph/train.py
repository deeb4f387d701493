"""In-graph replication, in TensorFlow 1 style: linear regression in one graph that spans the job.

Only the chief runs this script. Muster starts a stock server on each worker and ps, and describes
them in TF_CONFIG. The chief places the variables on a ps and a share of each step on each worker.
"""

import argparse
import json
import os

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()

parser = argparse.ArgumentParser(description="Fit a linear model with one graph.")
parser.add_argument("--steps", type=int, default=300)
parser.add_argument("--learning-rate", type=float, default=0.01)
args = parser.parse_args()

cluster = json.loads(os.environ["TF_CONFIG"])["cluster"]
# The chief is listed in the cluster, so the other servers expect it to answer too.
server = tf.train.Server(tf.train.ClusterSpec(cluster), job_name="chief", task_index=0)
print(f"Training on {len(cluster['worker'])} workers.")

with tf.device("/job:ps/task:0"):
    weights = tf.get_variable("weights", [8, 1], initializer=tf.zeros_initializer())

losses = []
for index in range(len(cluster["worker"])):
    with tf.device(f"/job:worker/task:{index}"):
        inputs = tf.random_normal([64, 8])
        targets = tf.matmul(inputs, np.arange(8, dtype="float32").reshape(8, 1))
        losses.append(tf.reduce_mean(tf.square(tf.matmul(inputs, weights) - targets)))

loss = tf.reduce_mean(losses)
optimizer = tf.train.GradientDescentOptimizer(args.learning_rate)
train = optimizer.minimize(loss, colocate_gradients_with_ops=True)

with tf.Session(server.target) as session:
    session.run(tf.global_variables_initializer())
    for step in range(1, args.steps + 1):
        _, error = session.run([train, loss])
        if step % 20 == 0:
            print(f"step: {step} - loss: {error:.5f}")
