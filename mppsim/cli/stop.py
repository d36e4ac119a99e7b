from mppsim.cli.options import DEFAULT_DATA_DIR, DataDir
from mppsim.cluster.launch import stop_cluster


def stop(data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """Stop a running cluster. Its data stays."""
    stop_cluster(data_dir)
    print(f'Stopped the cluster in "{data_dir}".')
