"""What the coordinator and the segments both run.

Each client session has one thread in every process, and those threads are fully connected by
`connection`s, which an `endpoint` polls. All of them run the same plan as an `execution`: each
runs the slices that are its own, and in the others attends only the `motion`s. Runtime filters
reach the connections and the clock through the `filter_port`.
"""
