from mppsim.cli.options import DEFAULT_DATA_DIR, DataDir
from mppsim.cluster.launch import cluster_dsn


def dsn(data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """Print the cluster's URL, password included, for psql "$(mppsim dsn)"."""
    print(cluster_dsn(data_dir))
