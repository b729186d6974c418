from transformations.pipelines.protocol import StageDocument


def stage(name, type, /, *inputs, **config):
    return StageDocument(name=name, type=type, inputs=list(inputs), config=config)


def read(name="t", **config):
    return stage(name, "read_dataset", dataset=name, **config)


def write(input, name="out", **config):
    return stage(name, "write_dataset", input, dataset=name, **config)


def places(faults):
    return [(fault.stage, fault.field) for fault in faults]


def load(database, input="t", name="load", **config):
    return stage(name, f"write_{database.kind}", input, **{"connection": "db", "table": "target"} | config)


def query(database, name="db", **config):
    return stage(name, f"read_{database.kind}", connection="db", **config)
