"""Why a workload waits."""
