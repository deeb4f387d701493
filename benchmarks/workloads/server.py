"""The parameter server or worker that a hand-written batch file starts."""

import tensorflow as tf

task = tf.distribute.cluster_resolver.TFConfigClusterResolver()
tf.distribute.Server(task.cluster_spec(), task.task_type, task.task_id, protocol="grpc").join()
