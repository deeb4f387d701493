"""Between-graph replication, in TensorFlow 1 style: linear regression with a shared model.

Every task runs this script, and learns its role from flags, so turn on role flags. Each worker
builds its own graph and updates the variables on the parameter servers at its own pace.
"""

import argparse

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()

parser = argparse.ArgumentParser(description="Fit a linear model on several workers.")
parser.add_argument("--job_name", required=True, choices=["ps", "worker"])
parser.add_argument("--task_index", required=True, type=int)
parser.add_argument("--ps_hosts", required=True)
parser.add_argument("--worker_hosts", required=True)
parser.add_argument("--steps", type=int, default=300, help="steps for each worker")
parser.add_argument("--learning-rate", type=float, default=0.01)
args = parser.parse_args()

cluster = tf.train.ClusterSpec(
    {"ps": args.ps_hosts.split(","), "worker": args.worker_hosts.split(",")}
)
server = tf.train.Server(cluster, job_name=args.job_name, task_index=args.task_index)
if args.job_name == "ps":
    server.join()  # This never returns. Muster stops it when the workers have finished.

me = f"/job:worker/task:{args.task_index}"
with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device=me)):
    weights = tf.get_variable("weights", [8, 1], initializer=tf.zeros_initializer())
    inputs = tf.random_normal([64, 8])
    targets = tf.matmul(inputs, np.arange(8, dtype="float32").reshape(8, 1))
    loss = tf.reduce_mean(tf.square(tf.matmul(inputs, weights) - targets))
    step = tf.train.get_or_create_global_step()
    train = tf.train.GradientDescentOptimizer(args.learning_rate).minimize(loss, step)

# Without these filters, a slow worker hangs waiting for one that has already finished.
config = tf.ConfigProto(device_filters=["/job:ps", me])
manager = tf.train.SessionManager(
    ready_op=tf.report_uninitialized_variables(), recovery_wait_secs=0.5
)
if args.task_index == 0:
    initialise = tf.global_variables_initializer()
    session = manager.prepare_session(server.target, initialise, config=config)
else:
    session = manager.wait_for_session(server.target, config=config)

with session:
    for own_step in range(1, args.steps + 1):
        _, error, shared_step = session.run([train, loss, step])
        if own_step % 20 == 0:
            print(f"step: {shared_step} - loss: {error:.5f}")
