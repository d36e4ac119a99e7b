"""What the coordinator and the segments both run.

A running statement has one thread in every process, and those threads are fully connected by
`connection`s, which an `endpoint` polls. All of them run the same plan as an `execution`: each
starts the `operators` of its own slices, and in the others attends only the `motion`s. When all
operators are idle, the `wait_loop` sleeps until a frame or a timer is due. Runtime filters reach
the connections and the clock through the `filter_port`.
"""
