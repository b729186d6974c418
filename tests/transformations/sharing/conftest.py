from tests.transformations.datasets.conftest import dataset, new_folder, write

__all__ = ["dataset", "new_folder", "write"]
