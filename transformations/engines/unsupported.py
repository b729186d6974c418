"""Recognises the errors that mean "the embedded engine cannot do this"."""

import re

SWITCH = "Switch the job's engine to Apache Spark."
MORE_MEMORY = "Give the job more memory, or switch its engine to Apache Spark."
JOIN_TOO_LARGE = f"A join does not fit in memory. {MORE_MEMORY}"
OUT_OF_MEMORY = re.compile("Resources exhausted|Failed to allocate additional|Not enough memory")
NEEDS_JVM = re.compile(r"\[(?:JVM_ATTRIBUTE_NOT_SUPPORTED|NOT_IMPLEMENTED)\] (?:Attribute `)?([\w.()]+)")
NEEDS_CONTEXT = re.compile(r"\[CONTEXT_UNAVAILABLE_FOR_REMOTE_CLIENT\]|\[SESSION_OR_CONTEXT_NOT_EXISTS\]")
LACKING = re.compile(r"No data source found for[^\n]*|(?:look-around|backreferences)[^\n]* not supported")


def explain_unsupported(error: BaseException) -> str | None:
    """Say what the embedded engine lacks, if that is the cause of `error`."""
    kind = type(error)
    if not kind.__module__.startswith("pyspark.errors") or kind.__module__.endswith("captured"):
        return None
    text = str(error)
    if found := NEEDS_JVM.search(text):
        return f"The embedded engine does not have `{found[1]}`. {SWITCH}"
    if NEEDS_CONTEXT.search(text):
        return f"The embedded engine has no `SparkContext`, and so no RDDs. {SWITCH}"
    if OUT_OF_MEMORY.search(text):
        return JOIN_TOO_LARGE if "HashJoin" in text else f"The embedded engine ran out of memory. {MORE_MEMORY}"
    if (found := LACKING.search(text)) or kind.__name__ == "UnsupportedOperationException":
        detail = found[0] if found else text.partition("\n")[0]
        return f"The embedded engine cannot do this ({detail}). {SWITCH}"
    return None
